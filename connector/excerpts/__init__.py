"""Choosing the parts of a text that bear on a question. Pure text: no RAGFlow."""
