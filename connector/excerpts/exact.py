"""Extract the literals of a question (identifiers, flags, codes and quoted phrases), and find them in a text."""

import re
from collections.abc import Sequence

from connector.text import fold, normalized

_MAX_LITERALS = 12
_MAX_LITERAL_LENGTH = 200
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
        """Return whether the folded text contains this literal, other than as part of a longer identifier."""
        # Any whitespace or markup may separate the words of a phrase.
        body = r"[\W_]{1,20}".join(map(re.escape, self._parts))
        pattern = rf"{body}(?![a-z0-9]|_[a-z0-9])" if body[-1].isascii() else body
        return any(not _is_inside_identifier(folded, match.start()) for match in re.finditer(pattern, folded))


def found_in(text: str, literals: Sequence[Literal], searchable_text: str = "") -> list[str]:
    """Return the literals that the text contains. Pass the text's searchable form to rule most of them out quickly."""
    possible = [literal for literal in literals if not searchable_text or literal.longest_word in searchable_text]
    folded = fold(text) if possible else ""
    return [literal.text for literal in possible if literal.is_in(folded)]


def _is_inside_identifier(text: str, start: int) -> bool:
    """Return whether a match at `start` begins in the middle of an identifier."""
    before = text[max(start - 2, 0) : start].removesuffix("_")[-1:]
    return before.isascii() and before.isalnum() and text[start].isascii()


def literals(question: str) -> list[Literal]:
    """Return the question's quoted phrases, followed by its words that look like identifiers."""
    question = normalized(question)
    quoted = ["".join(groups).strip().removesuffix("()") for groups in _QUOTED.findall(question)]
    identifiers = [token for token in _TOKEN.findall(question) if _IDENTIFIER.search(token)]
    distinct = dict.fromkeys(quoted + identifiers)
    usable = [text for text in distinct if len(text) <= _MAX_LITERAL_LENGTH and _WORD.search(fold(text))]
    return [Literal(text) for text in usable[:_MAX_LITERALS]]
