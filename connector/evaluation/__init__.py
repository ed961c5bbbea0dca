"""Measuring the search on a team's own questions, for `ragflow-mcp eval`. `run.py` is the place to start."""
