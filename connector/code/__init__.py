"""Who calls what in Python source, which is never imported or run. Nothing here knows of RAGFlow.

`reader.read` turns one file into a `Module`. `graph.Graph` links modules and answers questions about them.
"""
