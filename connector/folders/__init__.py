"""Reads a local folder: its files, ignore rules and front matter. Sync and the demo backend both use this package."""
