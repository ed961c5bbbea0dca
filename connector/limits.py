"""Limits on requests, tool arguments and RAGFlow's replies. The table in docs/settings.md is generated from them."""

MIB = 1024 * 1024

# Messages from clients.
MESSAGE_BYTES = 1 * MIB
BODY_SECONDS = 10  # The time that an HTTP body may take to arrive.
BODIES_BYTES = 32 * MIB  # The total size of one key's HTTP bodies in flight.
SMALL_BODY_BYTES = 64 * 1024  # A body up to this size does not count towards BODIES_BYTES.

# Replies from RAGFlow, and error messages.
REPLY_BYTES = 32 * MIB
HITS_BYTES = 16 * MIB  # For a search. A larger reply full of \u escapes blocks other calls for over 0.25 s.
REPLY_VALUES = 2_000_000  # After parsing, a small JSON value takes thirty times as much memory as its text.
PICTURE_BYTES = 1 * MIB
ERROR_BYTES = 1400

# Tool arguments and settings.
QUESTION_CHARACTERS = 8000
NAME_CHARACTERS = 500
GUIDANCE_CHARACTERS = 2000
LIST_ITEMS = 200
EXTRA_QUESTIONS = 4
WORDINGS = 3
CONDITIONS = 20
NESTING = 6
PAGE = 100_000  # The highest page number.
PAGE_SIZE = 100
LIST_PAGE_SIZE = 1000
TOP_K = 2048
READ_START = 10_000_000
PYTHON_LITERAL_CHARACTERS = 20_000  # Python's parser needs far more memory than its input.
NEIGHBORS = 5
SMALLEST_BUDGET = 1000  # The range of max_bytes.
LARGEST_BUDGET = 1_000_000

# Documents that ragflow_grep and ragflow_code read.
FILE_BYTES = 8 * MIB  # The text of one document.
FILE_CACHE_BYTES = 64 * MIB  # For all keys together. It must have room for SOURCE_FILES files of SOURCE_BYTES.
GREP_MATCH_BYTES = 8 * MIB  # What one search remembers of its matches. All searches together keep twice as much.

# Source files that ragflow_code reads.
SOURCE_FILE_BYTES = 1 * MIB
SOURCE_FILE_TOKENS = 150_000  # While a file is parsed, each token takes several hundred bytes of memory.
SOURCE_FILE_SECONDS = 5  # The CPU time for parsing one file.
SOURCE_NESTING = 100  # The depth of scopes in one file.
MINIFIED_TOKENS = 5000  # A file counts as minified if it exceeds both this limit and the next.
MINIFIED_TOKENS_PER_LINE = 100
SOURCE_FILES = 10_000  # Per call.
SOURCE_BYTES = 32 * MIB  # Per call.
SOURCE_TOKENS = 5_000_000  # Per call, and in the cache. A parsed token takes up to 50 bytes of memory.

# A file of questions for the eval command.
EVAL_QUESTIONS = 10_000
EVAL_FILE_BYTES = 10_000_000

LISTED_ROWS = 200_000  # In one list of datasets or documents.

# These two limits and BODIES_BYTES apply to one key. All keys together can use twice as much: see server/quota.py.
# Callers have keys of their own only in passthrough mode. In the other modes, they all count as one key.
CALLS_IN_FLIGHT = 256
SSE_STREAMS = 256

SHUTDOWN_GRACE_SECONDS = 5  # At shutdown, calls in flight get RAGFLOW_TIMEOUT plus this long to finish.
