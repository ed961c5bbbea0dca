"""Written by `python -m bench.fit`. docs/architecture.md describes the features."""

WEIGHTS = {
    "bm25": 10.89,
    "topic_bm25": 4.37,
    "bigrams": 1.69,
    "document_name": 7.94,
    "similarity": 0.48,
    "vector_similarity": 0.11,
    "log_length": 0.75,
}
