"""Written by `python -m bench.fit`. features.py says what each weight is for."""

FIRST_LOOK = {
    "rank": -0.24,
    "similarity": 0.23,
    "closeness": 0.33,
    "model": 5.63,
    "bm25": 7.3,
    "topic_bm25": 2.37,
    "pairs": 2.0,
    "literals": 2.1,
}

HIT = {
    "rank": -0.13,
    "similarity": -0.04,
    "closeness": 0.6,
    "model": 4.13,
    "bm25": 0.87,
    "topic_bm25": 1.88,
    "pairs": 1.46,
    "literals": 1.69,
}

UNIT = {
    "near": 6.05,
    "row_near": 4.06,
    "code_near": 4.62,
    "paragraph": 2.01,
    "heading": 4.71,
    "focus": 2.19,
    "related": 4.05,
    "opens_paragraph": 0.33,
    "is_short": -1.62,
    "is_code": -4.38,
}
