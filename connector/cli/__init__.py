"""Commands for people: `search`, `doctor`, and the health check of the container."""
