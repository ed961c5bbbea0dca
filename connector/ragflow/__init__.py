"""The client for RAGFlow's HTTP API.

`Connector` (pool.py) holds the HTTP session and the caches for the whole process. `Ragflow` (client.py) reads through a
connector with one API key, and converts the replies of every RAGFlow version to the types in `connector.models`.
"""

from connector.ragflow.client import Ragflow
from connector.ragflow.pool import Connector

__all__ = ["Connector", "Ragflow"]
