"""Decode, compare, measure and quote untrusted text."""

import json
import logging
import re
import unicodedata
from collections.abc import Collection, Iterator
from itertools import islice
from json.encoder import encode_basestring

logger = logging.getLogger(__name__)

to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode

_MIN_CONFIDENCE = 0.1  # Below this confidence, the file is usually Western text with a few accents or symbols.
_NORMALIZATION_BLOCK = 500  # In characters.
_WHITESPACE_AND_CONTROLS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
UNSPACED_SCRIPTS = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, Japanese, Chinese, Korean.
_WORDS = re.compile(rf"([{UNSPACED_SCRIPTS}]+)|([^\W_{UNSPACED_SCRIPTS}]+)")
_STOP_WORDS = frozenset(
    """a about after an and any are as at be been but by can could did do does for from get had has have how i if in
    into is it its me my no not of on or s should so t than that the their them then there they this to too use was we
    what when where which who why will with would you your""".split()  # noqa: SIM905
)


def detect_encoding(data: bytes) -> str:
    import chardet  # Imported late, because most runs never decode a file.

    # The excluded encodings use only ASCII bytes, so ordinary text such as `~{ab~}` can be mistaken for them.
    found = chardet.detect(data, max_bytes=len(data) + 1, exclude_encodings=["utf-7", "hz"])
    if found["confidence"] < _MIN_CONFIDENCE:
        return "Windows-1252"
    return found["encoding"] or "utf-8"


def guess_warning(encoding: str) -> str:
    """Return a warning that a file's encoding was guessed, or an empty string if the encoding is certain."""
    if encoding.lower() in ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32"):
        return ""
    return f"is not valid UTF-8 and was read as {encoding}. If it looks garbled, save it as UTF-8."


def decode(data: bytes, name: str = "") -> str:
    """Decode a file and normalize its line endings. Raises ValueError if the detected encoding fails."""
    return re.sub(r"\r\n?", "\n", decode_as(detect_encoding(data), data, name))


def decode_as(encoding: str, data: bytes, name: str) -> str:
    """Decode a file in its detected encoding, and log a warning if that is a guess. Raises ValueError if it fails."""
    if warning := guess_warning(encoding):
        logger.warning("%s %s", quote(name, 200) if name else "A file", warning)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise ValueError(f"byte {error.start + 1} is invalid in the file's encoding; save it as UTF-8") from None


def normalized(text: str) -> str:
    """Apply NFKC normalization. It runs on blocks, because it takes quadratic time on a long run of accents."""
    if text.isascii():
        return text
    blocks = (text[start : start + _NORMALIZATION_BLOCK] for start in range(0, len(text), _NORMALIZATION_BLOCK))
    return "".join(unicodedata.normalize("NFKC", block) for block in blocks)


def fold(text: str) -> str:
    """Normalize text for comparison, ignoring letter case, Unicode form and surrounding whitespace."""
    return (text.lower() if text.isascii() else normalized(text).casefold()).strip()


def keywords(text: str) -> Iterator[str]:
    """Yield the folded words, except stop words. For scripts without spaces, yield each pair of characters."""
    for unspaced, word in _WORDS.findall(fold(text)):
        if unspaced:
            yield from (unspaced[start : start + 2] for start in range(max(len(unspaced) - 1, 1)))
        elif word not in _STOP_WORDS:
            yield word


def size(text: str) -> int:
    """Return the text's size in UTF-8 bytes."""
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def json_size(text: str) -> int:
    """Return the size in bytes of `text` as a JSON string, without the quotes."""
    return size(encode_basestring(text)) - len('""')


def encodable(text: str) -> str:
    """Replace lone surrogates, which JSON can carry and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def clip(text: str, limit: int) -> str:
    """Shorten `text` to at most `limit` bytes, JSON escapes included, ending with an ellipsis if it was cut."""
    if json_size(text) <= limit:
        return text
    available = max(limit - size("…"), 0)
    text = text[:available]
    while (used := json_size(text)) > available:
        text = text[: len(text) * available // used]
    return text + "…"


def one_line(text: str) -> str:
    """Replace each run of whitespace, control characters and bidirectional controls with one space."""
    return _WHITESPACE_AND_CONTROLS.sub(" ", text).strip()


def quote(text: str, limit: int = 80) -> str:
    """Put untrusted text in quotes for use in a message, on one line and shortened to `limit` bytes."""
    line = one_line(text).replace("”", '"')
    return f"“{encodable(clip(line, limit))}”"


def redact(text: str, *secrets: str) -> str:
    """Mask the given secrets, and anything that looks like an API key or a bearer token."""
    for secret in secrets:
        if len(secret) > 5:
            text = text.replace(secret, "***")
        elif len(secret) > 2:  # A short secret may be part of an ordinary word, so mask only whole words.
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
    return re.sub(r"\b(sk-|Bearer )[\w.*-]{8,}", r"\1***", text)


def some(items: Collection[str], most: int = 5) -> str:
    """Join the first `most` items with commas, and say how many more there are."""
    return first_of(list(islice(items, most)), len(items))


def first_of(shown: Collection[str], total: int) -> str:
    """Join the items with commas, and say how many more of `total` there are."""
    more = f" and {total - len(shown)} more" if total > len(shown) else ""
    return ", ".join(shown) + more


def count(number: int, noun: str) -> str:
    """Format a number with a singular or plural noun, as in "2 hits"."""
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
