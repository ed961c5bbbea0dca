"""RAGFlow's HTTP API. Every difference between its versions ends in this package."""

from connector.ragflow.client import Ragflow
from connector.ragflow.pool import Connector

__all__ = ["Connector", "Ragflow"]
