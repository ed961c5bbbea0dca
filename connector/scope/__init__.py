"""Which datasets, documents, rerankers and assistants a call may use, given its arguments and the allow-list."""
