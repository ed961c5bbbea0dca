"""Decode and parse a Python file."""

import ast
import io
import re
import sys
import warnings
from contextlib import suppress
from importlib.util import decode_source
from itertools import islice

from connector import limits

_FILE_NAME = "<indexed source>"
_TOKEN = re.compile(
    r"""
      \#.*                                                    # a comment
    | (\"\"\" | ''' | " | ') (?: \\[\s\S] | (?!\1)[^\\] )*+ \1?  # a string
    | \n\s*                                                   # the end of a statement
    | \w+ | \S
    """,
    re.VERBOSE,
)

# Keep the parser's warnings about the indexed files, such as invalid escapes, out of the server's log.
warnings.filterwarnings("ignore", module=_FILE_NAME)


class UnreadableSource(Exception):
    """A file cannot be analysed. The message is a short reason, which is shown after the file's name."""


def decode(data: bytes) -> str:
    """Decode the file as UTF-8 or, if that fails, in the encoding that its coding line declares.

    UTF-8 is tried first because sync converts a file to UTF-8 without changing the coding line.
    """
    with suppress(UnicodeDecodeError):
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    try:
        return decode_source(data)
    except (SyntaxError, ValueError, LookupError):
        raise UnreadableSource("not UTF-8, and no coding line names its encoding") from None


def parse(text: str) -> ast.Module:
    """Parse the text, unless it has too many tokens.

    `ast.parse` blocks every other thread, for a time that depends on the number of tokens rather than bytes.
    """
    max_tokens = limits.SOURCE_FILE_TOKENS
    if len(text) > max_tokens and any(islice(_TOKEN.finditer(text), max_tokens, None)):
        raise UnreadableSource(f"over {max_tokens:,} tokens")
    try:
        return ast.parse(text, _FILE_NAME)
    except (SyntaxError, ValueError) as error:
        line = getattr(error, "lineno", None)
        where = f" at line {line}" if line else ""
        raise UnreadableSource(f"syntax error{where} for Python 3.{sys.version_info.minor}") from None
