"""Keeping a dataset in step with a folder. `run.sync` shows the stages; docs/sync.md has the protocol."""
