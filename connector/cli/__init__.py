"""The `search`, `sync` and `doctor` commands, and the container's health check."""
