"""Patterns for the markup in chunks, and the removal of content that is useless to a reader."""

import re

# Fragments for patterns that are compiled with re.VERBOSE and re.MULTILINE. A listing is a fenced code block.
LISTING = r"""
    ^ [ \t]*+ (?P<fence> `{3,}+ (?!.*`) | ~{3,}+ ) (?s:.*?) (?: (?P<closing> ^ [ \t]*+ (?P=fence) [`~ \t\r]*+ $ ) | \Z )
    # The chunk starts inside a listing if its first fence follows text and comes before a blank line.
    | \A (?: (?! [ \t]*+ (?: ``` | ~~~ ) ) .*+ \n )++ (?<! [\n:] \n ) (?: ``` | ~~~ ) (?= \r?\n\r?\n | \s*+ \Z )
"""
HEADING = r"""
    ^ (?P<marks> \#{1,6} ) [ ]++ (?P<marked> \S .*+ )
    | ^ (?P<underlined> [\w`] .{0,100}+ ) \n (?P<underline> ={3,}+ | -{3,}+ | \*{3,}+ | ~{4,}+ | \^{3,}+ ) \r? $
"""
HTML_ROW = r"(?i: <tr\b [^<]*+ (?: <(?!/?tr\b) [^<]*+ )*+ </tr> )"

_CONTROL_CHARACTERS = bytes([*range(0x09), *range(0x0E, 0x20), 0x7F])
_TO_LINE_FEED = bytes.maketrans(b"\v\f", b"\n\n")  # Word's manual line break, and a page break.
_COLOR_CODE = re.compile(r"\x1b\[[\d;]*+m")  # An ANSI color code, as in a terminal log.
_POSITION_TAG = re.compile(r"@@[\d-]++(?:\t[\d.-]++){4}##")  # RAGFlow's tag for a position on a PDF page.
_PICTURE = re.compile(
    r""" base64, [A-Za-z0-9+/=]{40,}+ (?: \s*+ [A-Za-z0-9+/=]{40,}+ )*+ (?: \s*+ [A-Za-z0-9+/=]*+ (?=[)"']) )? """,
    re.VERBOSE,
)
# Base64 data without a prefix, as in a Jupyter notebook.
_BARE_PICTURE = re.compile(r"(?<![A-Za-z0-9+/])(?=[A-Za-z0-9/]{0,900}+\+)[A-Za-z0-9+/]{1000,}+=*")


def without_noise(text: str) -> str:
    """Remove control characters, color codes, the data of inline pictures, and RAGFlow's position tags."""
    if "\x1b" in text:
        text = _COLOR_CODE.sub("", text)
    data = text.encode(errors="surrogatepass")  # Bytes are translated many times faster than characters.
    if (cleaned := data.translate(_TO_LINE_FEED, _CONTROL_CHARACTERS)) != data:
        text = cleaned.decode(errors="surrogatepass")
    # Testing for a character that every match contains is many times faster than running the pattern.
    if "@" in text:
        text = _POSITION_TAG.sub("", text)
    if "6" in text:  # From "base64".
        text = _PICTURE.sub("base64,…", text)
    if "+" in text and _has_long_word(text):
        text = _BARE_PICTURE.sub("…", text)
    return text


def _has_long_word(text: str) -> bool:
    """Return whether the text may contain 1,000 characters without a space, as a bare picture does."""
    return any(" " not in text[end - 500 : end] for end in range(500, len(text) + 1, 500))
