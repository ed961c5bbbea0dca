"""The whole text of RAGFlow's documents, for `ragflow_grep` and `ragflow_code`.

`listing` says which documents there are now. `reader` gets their text from `cache`, or else from RAGFlow through
`content`. A call reads only documents that its own API key has just listed, so all keys can share the cache.
"""
