"""`ragflow_grep`: every line that contains a literal text.

`matching` finds the lines of one file, `search` does so for all documents of a call, and `results` writes a page.
"""
