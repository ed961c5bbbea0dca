"""What a question spells out: identifiers, flags, codes, quoted phrases and names."""

import re
from collections.abc import Sequence

from connector.text import fold, keywords, normalized

_FEW_WORDS = 3
_MOST = 12
_LONGEST = 200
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
_GERMAN = re.compile(r"\b(?:der|die|das|den|eine?|ist|und|ich|[Ww](?:ie|ann|arum|elche[mnrs]?))\b")
_NAME = re.compile(
    r"""
    (?<= [^.!?:\s] [ ] ) [A-ZА-Я] [^\W_\u3040-\u9fff]++  # A capital within a sentence.
    | \b [A-Z]{3,}+ \b
    | (?<= [\u3040-\u9fff] ) [ ]? [A-Za-z]{3,}+ | \b [A-Za-z]{3,}+ (?= [ ]? [\u3040-\u9fff] )  # Amid Chinese.
    """,
    re.VERBOSE,
)


class Literal:
    """Text that a hit may hold verbatim, in any letter case."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._parts = _WORD.findall(fold(text)) if " " in text else [fold(text)]
        self.clue = max(_WORD.findall(fold(text)), key=len)  # A text without it needs no closer look.

    def is_in(self, folded: str) -> bool:
        if self.clue not in folded:
            return False
        # Between the words of a phrase, any spacing and markup will do.
        body = r"[\W_]{1,20}".join(map(re.escape, self._parts))
        pattern = rf"{body}(?![a-z0-9]|_[a-z0-9])" if body[-1].isascii() else body
        return any(not _runs_on(folded, match.start()) for match in re.finditer(pattern, folded))


def held(literals: Sequence[Literal], text: str) -> list[str]:
    """Those of the literals that the text holds."""
    folded = fold(text) if literals else ""
    return [literal.text for literal in literals if literal.is_in(folded)]


def _runs_on(text: str, start: int) -> bool:
    """Whether the text at `start` is the end of a longer identifier."""
    before = text[max(start - 2, 0) : start].removesuffix("_")[-1:]
    return before.isascii() and before.isalnum() and text[start].isascii()


def literals(question: str) -> list[Literal]:
    question = normalized(question)
    quoted = ["".join(groups).strip().removesuffix("()") for groups in _QUOTED.findall(question)]
    tokens = [token for token in _TOKEN.findall(question) if len(token) <= _LONGEST and _IDENTIFIER.search(token)]
    found = [text for text in dict.fromkeys(quoted + tokens) if len(text) <= _LONGEST and _WORD.search(fold(text))]
    return [Literal(text) for text in found[:_MOST]]


def is_keywords(question: str) -> bool:
    """Whether it is too short for a sentence, some of whose words only frame it, such as "how often"."""
    return max(len(question.split()), len(list(keywords(question)))) <= _FEW_WORDS


def names(question: str) -> list[str]:
    """The proper names in a question. Among keywords, the first may be one too."""
    found = [name.strip() for name in _NAME.findall(f"- {question}" if is_keywords(question) else question)]
    if _GERMAN.search(question):  # There every noun has a capital.
        found = [name for name in found if not name.istitle()]
    return [name for name in dict.fromkeys(found) if any(keywords(name))][:_MOST]
