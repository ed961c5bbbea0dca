"""The embedded backend: the part of RAGFlow's API that the connector uses, as keyword search over a folder."""
