"""Checks that need more than `make test` has: a container engine, Node, nginx, a RAGFlow, or minutes."""
