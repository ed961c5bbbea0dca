"""The `search`, `sync`, `eval` and `doctor` commands, and the container's health check."""
