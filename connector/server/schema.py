"""An alias of `connector.tools.schema`, kept because release 0.1.0 published this import path."""

from connector.tools.schema import input_schema

__all__ = ["input_schema"]
