"""From a file's bytes to its syntax tree, or to the reason why there is none."""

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

# The parser warns of such things as a bad escape, which are no matter for this server's log.
warnings.filterwarnings("ignore", module=_FILE_NAME)


class Unreadable(Exception):
    """The message is a short reason, to stand after the file's name."""


def decode(data: bytes) -> str:
    """Read UTF-8, or else follow the coding line. A sync converts a file to UTF-8 and leaves that line as it is."""
    with suppress(UnicodeDecodeError):
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    try:
        return decode_source(data)
    except (SyntaxError, ValueError, LookupError):
        raise Unreadable("not UTF-8, and no coding line names its encoding") from None


def parse(text: str) -> ast.Module:
    # No other thread runs during `ast.parse`, and its time follows the tokens, not the bytes.
    most = limits.SOURCE_FILE_TOKENS
    if len(text) > most and any(islice(_TOKEN.finditer(text), most, None)):
        raise Unreadable(f"over {most:,} tokens")
    try:
        return ast.parse(text, _FILE_NAME)
    except (SyntaxError, ValueError) as error:
        line = getattr(error, "lineno", None)
        where = f" at line {line}" if line else ""
        raise Unreadable(f"syntax error{where} for Python 3.{sys.version_info.minor}") from None
