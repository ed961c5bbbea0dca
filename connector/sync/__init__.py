"""Syncs a folder to a dataset. Start reading at `run.sync`. docs/architecture.md describes the protocol."""
