"""The backend for `--demo`. It imitates the parts of RAGFlow's API that the tools read, with keyword search."""
