"""Commands for maintainers, which the Makefile runs."""
