"""A search, from its arguments to a page of hits. Start with `pipeline.py`, which lists the stages in order."""
