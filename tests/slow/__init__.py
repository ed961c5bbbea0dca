"""Tests that take long. `make test-slow` runs the test_ files; each check_ file has a make target of its own."""
