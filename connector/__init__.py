"""An MCP server through which an assistant searches RAGFlow knowledge bases."""

__version__ = "0.2.0"
