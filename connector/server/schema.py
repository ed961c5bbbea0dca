"""The released path of `connector.tools.schema`."""

from connector.tools.schema import input_schema

__all__ = ["input_schema"]
