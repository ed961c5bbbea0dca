"""Written by `python -m bench.fit`. scoring.py describes the features."""

WEIGHTS = {
    "bm25": 9.81,
    "topic_bm25": 2.81,
    "bigrams": 1.54,
    "document_name": 7.92,
    "document_bm25": 7.9,
    "document_vector": 0.39,
    "similarity": 0.33,
    "log_length": 0.79,
}
