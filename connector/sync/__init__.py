"""Keeping a dataset in step with a folder. `run.sync` shows the stages; docs/architecture.md has the protocol."""
