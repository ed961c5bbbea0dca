"""Decoding, comparing, measuring and quoting text that came from outside."""

import codecs
import json
import re
import unicodedata
from collections.abc import Collection, Iterator
from itertools import islice
from json.encoder import encode_basestring

to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode

_BREAKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORDS = re.compile(rf"([{_UNSPACED}]+)|([^\W_{_UNSPACED}]+)")
_COMMON = frozenset(
    """a about after an and any are as at be been but by can could did do does for from get had has have how i if in
    into is it its me my no not of on or s should so t than that the their them then there they this to too use was we
    what when where which who why will with would you your""".split()  # noqa: SIM905
)


def decode(data: bytes) -> str:
    """Read a file as editors and shells save it: UTF-8, UTF-16 or Windows-1252, with any line ends."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", "replace")
    elif b"\0" in data[:2]:
        text = data.decode("utf-16-le" if data[0] else "utf-16-be", "replace")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252", "replace")
    return re.sub(r"\r\n?", "\n", text)


def fold(text: str) -> str:
    """The form in which names compare equal whatever their letter case or Unicode form."""
    return (text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()).strip()


def keywords(text: str) -> Iterator[str]:
    """The words that carry meaning. In scripts written without spaces, each pair of characters."""
    for unspaced, word in _WORDS.findall(fold(text)):
        if unspaced:
            yield from (unspaced[start : start + 2] for start in range(max(len(unspaced) - 1, 1)))
        elif word not in _COMMON:
            yield word


def size(text: str) -> int:
    return len(text.encode(errors="replace"))


def json_size(text: str) -> int:
    """The bytes that `text` takes between the quotes of a JSON string."""
    quoted = encode_basestring(text)
    return (len(quoted) if quoted.isascii() else size(quoted)) - 2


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
        if len(secret) > 5:  # Anything shorter would also hit ordinary words.
            text = text.replace(secret, "***")
    return re.sub(r"\b(sk-|Bearer )[\w.*-]{8,}", r"\1***", text)


def some(items: Collection[str], most: int = 5) -> str:
    """The first few items, and how many more there are."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(islice(items, most)) + more


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
