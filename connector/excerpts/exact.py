"""The literals of a question (identifiers, flags, codes and quoted phrases), and finding them in a text."""

import re
from collections.abc import Sequence

from connector.text import fold, normalized

_MAX_LITERALS = 12
_MAX_LENGTH = 200
_QUOTED = re.compile(
    r"""
    (?<![A-Za-z0-9]) " ([^"\n]++) " | `++ ([^`\n]++) `++ | “ ([^“”\n]++) ” | 「 ([^「」\n]++) 」
    | (?<!\w) ' ([^'\n]++) ' (?!\w)
    """,
    re.VERBOSE,
)
_TOKEN = re.compile(r"(?<![\w-])-{0,2}\w++(?:(?:[-./]|::)\w++)*+", re.ASCII)
_IDENTIFIER = re.compile(
    r"""
    ^ --? [A-Za-z]                    # --dry-run
    | _ | ::                          # MAX_SIZE, std::move
    | [a-z] [A-Z] | [A-Z]{2} [a-z]{2} # getUser, IOError
    | [A-Za-z]{2} \. [A-Za-z]{2}      # os.path
    | [A-Za-z] -? \d | \d [A-Z]       # E-217, 0x80070005, 42P01
    | \d \. \d+ \. \d | ^ \d{5}       # 1.2.3, 40613
    """,
    re.VERBOSE,
)
_WORD = re.compile(r"[^\W_]+")


class Literal:
    """Text that a hit may contain verbatim, in any letter case."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._parts = _WORD.findall(fold(text)) if " " in text else [fold(text)]
        self.longest_word = max(_WORD.findall(fold(text)), key=len)

    def is_in(self, folded: str) -> bool:
        # Between the words of a phrase, any spacing and markup will do.
        body = r"[\W_]{1,20}".join(map(re.escape, self._parts))
        pattern = rf"{body}(?![a-z0-9]|_[a-z0-9])" if body[-1].isascii() else body
        return any(not _is_inside_identifier(folded, match.start()) for match in re.finditer(pattern, folded))


def found_in(text: str, literals: Sequence[Literal], words: str = "") -> list[str]:
    """The literals that the text contains. `words`, the text's searchable form, rules most of them out quickly."""
    possible = [literal for literal in literals if not words or literal.longest_word in words]
    folded = fold(text) if possible else ""
    return [literal.text for literal in possible if literal.is_in(folded)]


def _is_inside_identifier(text: str, start: int) -> bool:
    """Whether the text at `start` is the end of a longer identifier."""
    before = text[max(start - 2, 0) : start].removesuffix("_")[-1:]
    return before.isascii() and before.isalnum() and text[start].isascii()


def literals(question: str) -> list[Literal]:
    question = normalized(question)
    quoted = ["".join(groups).strip().removesuffix("()") for groups in _QUOTED.findall(question)]
    tokens = [token for token in _TOKEN.findall(question) if len(token) <= _MAX_LENGTH and _IDENTIFIER.search(token)]
    found = [text for text in dict.fromkeys(quoted + tokens) if len(text) <= _MAX_LENGTH and _WORD.search(fold(text))]
    return [Literal(text) for text in found[:_MAX_LITERALS]]
