"""Putting a document's chunks in reading order, which RAGFlow does not always list them in."""
