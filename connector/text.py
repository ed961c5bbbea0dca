"""Decoding, comparing, measuring and quoting text that came from outside."""

import json
import logging
import re
import unicodedata
from collections.abc import Collection, Iterator
from itertools import islice
from json.encoder import encode_basestring

logger = logging.getLogger(__name__)

to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode

_MIN_CONFIDENCE = 0.1  # Under this, the file is usually Western text with a few accents or symbols.
_BLOCK = 500  # Characters
_BREAKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORDS = re.compile(rf"([{_UNSPACED}]+)|([^\W_{_UNSPACED}]+)")
_COMMON = frozenset(
    """a about after an and any are as at be been but by can could did do does for from get had has have how i if in
    into is it its me my no not of on or s should so t than that the their them then there they this to too use was we
    what when where which who why will with would you your""".split()  # noqa: SIM905
)


def detect_encoding(data: bytes) -> str:
    import chardet  # Imported late, since most starts read no file.

    found = chardet.detect(data, max_bytes=len(data) + 1)
    if found["confidence"] < _MIN_CONFIDENCE:
        return "Windows-1252"
    return found["encoding"] or "utf-8"


def guess_warning(encoding: str) -> str:
    """What to tell the user about a file in this encoding. Empty if the encoding is certain."""
    if encoding.lower() in ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32"):
        return ""
    return f"is not valid UTF-8 and was read as {encoding}. If it looks garbled, save it as UTF-8."


def decode(data: bytes, name: str = "") -> str:
    """The text of a file, with any line ends. Raises ValueError for bytes that fit no encoding."""
    encoding = detect_encoding(data)
    if warning := guess_warning(encoding):
        logger.warning("%s %s", quote(name, 200) if name else "A file", warning)
    try:
        return re.sub(r"\r\n?", "\n", data.decode(encoding))
    except UnicodeDecodeError as error:
        raise ValueError(f"byte {error.start + 1} does not fit the encoding of the rest; save it as UTF-8") from None


def normalized(text: str) -> str:
    """NFKC, in blocks: its time grows with the square of a run of accents."""
    if text.isascii():
        return text
    blocks = (text[start : start + _BLOCK] for start in range(0, len(text), _BLOCK))
    return "".join(unicodedata.normalize("NFKC", block) for block in blocks)


def fold(text: str) -> str:
    """The form in which names compare equal whatever their letter case or Unicode form."""
    return (text.lower() if text.isascii() else normalized(text).casefold()).strip()


def keywords(text: str) -> Iterator[str]:
    """The words that carry meaning. In scripts written without spaces, each pair of characters."""
    for unspaced, word in _WORDS.findall(fold(text)):
        if unspaced:
            yield from (unspaced[start : start + 2] for start in range(max(len(unspaced) - 1, 1)))
        elif word not in _COMMON:
            yield word


def size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def json_size(text: str) -> int:
    """The bytes that `text` takes between the quotes of a JSON string."""
    return size(encode_basestring(text)) - len('""')


def encodable(text: str) -> str:
    """Replace lone surrogates, which JSON can carry and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def clip(text: str, limit: int) -> str:
    """Shorten `text` to at most `limit` bytes, JSON escapes included, and mark the cut."""
    if json_size(text) <= limit:
        return text
    room = max(limit - size("…"), 0)
    text = text[:room]
    while (taken := json_size(text)) > room:
        text = text[: len(text) * room // taken]
    return text + "…"


def one_line(text: str) -> str:
    return _BREAKS.sub(" ", text).strip()


def quote(text: str, limit: int = 80) -> str:
    """Outside text made fit to stand in one of our sentences."""
    return f"“{encodable(clip(one_line(text).replace('”', chr(34)), limit))}”"


def redact(text: str, *secrets: str) -> str:
    for secret in secrets:
        if len(secret) > 5:
            text = text.replace(secret, "***")
        elif len(secret) > 2:  # It may also be a part of an ordinary word.
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
    return re.sub(r"\b(sk-|Bearer )[\w.*-]{8,}", r"\1***", text)


def some(items: Collection[str], most: int = 5) -> str:
    """The first few items, and how many more there are."""
    return first_of(list(islice(items, most)), len(items))


def first_of(shown: Collection[str], total: int) -> str:
    more = f" and {total - len(shown)} more" if total > len(shown) else ""
    return ", ".join(shown) + more


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
