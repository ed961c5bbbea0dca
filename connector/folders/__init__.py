"""Reading a local folder. Sync and the demo backend share these rules."""
