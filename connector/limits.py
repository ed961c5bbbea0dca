"""Every limit on input. The table in docs/deployment.md is generated from these."""

MIB = 1024 * 1024

MESSAGE_BYTES = 1 * MIB
BODY_SECONDS = 10
BODIES_BYTES = 32 * MIB
SMALL_BODY_BYTES = 64 * 1024
REPLY_BYTES = 32 * MIB
HITS_BYTES = 16 * MIB  # Parsing a larger reply of escaped Chinese would stall other calls for over a quarter second.
REPLY_VALUES = 2_000_000  # Parsed, a small value takes thirty times its bytes.
PICTURE_BYTES = 1 * MIB
ERROR_BYTES = 1400

QUESTION_CHARACTERS = 8000
NAME_CHARACTERS = 500
GUIDANCE_CHARACTERS = 2000
LIST_ITEMS = 200
EXTRA_QUESTIONS = 4
WORDINGS = 3
CONDITIONS = 20
NESTING = 6
PAGE = 100_000
PAGE_SIZE = 100
LIST_PAGE_SIZE = 1000
TOP_K = 2048
READ_START = 10_000_000
PYTHON_LITERAL_CHARACTERS = 20_000  # Python's parser needs far more memory than its input.
NEIGHBORS = 5
SMALLEST_BUDGET = 1000
LARGEST_BUDGET = 1_000_000

SOURCE_FILE_BYTES = 1 * MIB
SOURCE_FILE_TOKENS = 50_000  # Parsing a file holds the GIL, for a time that follows its tokens.
SOURCE_FILES = 3_000  # In one call of ragflow_code, as is the next.
SOURCE_BYTES = 16 * MIB

LISTED_ROWS = 200_000
CALLS_IN_FLIGHT = 256
SSE_STREAMS = 256
