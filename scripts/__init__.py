"""Maintainers' commands. The Makefile runs them."""
