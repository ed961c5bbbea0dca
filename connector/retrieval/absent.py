"""The distinctive terms of a question that no hit contains."""

import re
from collections.abc import Collection, Sequence

from connector.excerpts.exact import Literal, found_in
from connector.excerpts.terms import Terms, searchable, stem
from connector.text import fold, keywords

_MAX_KEYWORDS = 3  # In a question of so few words, every word is a search term.
_SHORT_WORDS, _SHORT_KEYWORDS = 13, 8  # In a question with more of either, names are not reported.

_CODE = re.compile(r"([a-z]+)-?(\d+)")
_GERMAN = re.compile(r"\b(?:der|die|das|den|eine?|ist|und|ich|[Ww](?:ie|ann|arum|elche[mnrs]?))\b")
_NAME = re.compile(
    r"""
    (?<= [^.!?:\s] [ ] ) [A-ZА-Я] [^\W_\u3040-\u9fff]++  # A capital letter inside a sentence.
    | \b [A-Z]{3,}+ \b
    | (?<= [\u3040-\u9fff] ) [ ]? [A-Za-z]{3,}+ | \b [A-Za-z]{3,}+ (?= [ ]? [\u3040-\u9fff] )  # Next to Chinese.
    """,
    re.VERBOSE,
)


def absent_terms(
    question: str, terms: Terms, literals: Sequence[Literal], found: Collection[str], words: str, file_names: str
) -> list[str]:
    """`found` has the literals that some hit contains. `words` is the searchable form of all hits."""
    found, text = {*found, *found_in(file_names, literals)}, words + searchable(file_names)
    is_keywords = max(len(question.split()), len(list(keywords(question)))) <= _MAX_KEYWORDS
    stems = {}
    if len(question.split()) <= _SHORT_WORDS and len(terms.words) <= _SHORT_KEYWORDS:
        # The prefix lets the first keyword count as a name.
        stems = {name: stem(fold(name), len(name)) for name in _names(f"- {question}" if is_keywords else question)}
    # Beside a literal, the other keywords are not search terms, as in "E-217 meaning".
    if is_keywords and not literals and any(term in text for term in terms.stems):
        names = set(map(fold, stems))
        stems |= {word: stem(word) for word in terms.words if len(word) > 2 and word not in names}

    spelled = [literal.text for literal in literals]
    absent = [literal for literal in spelled if literal not in found and not _has_variant(literal, text)]
    return absent + [
        word for word, term in stems.items() if term not in text and fold(word) not in fold(" ".join(spelled))
    ]


def _names(question: str) -> list[str]:
    names = [name.strip() for name in _NAME.findall(question)]
    if _GERMAN.search(question):  # Every German noun has a capital.
        names = [name for name in names if not name.istitle()]
    return [name for name in names if any(keywords(name))]


def _has_variant(literal: str, text: str) -> bool:
    """People write COVID19 for COVID-19, and documents describe Queue and put without ever writing Queue.put."""
    if code := _CODE.fullmatch(literal.lower()):
        return f" {code[1]}{code[2]} " in text or f" {code[1]} {code[2]} " in text
    is_dotted_name = "." in literal and literal.replace(".", "").isidentifier()
    return is_dotted_name and all(searchable(part, ascii_only=True) in text for part in literal.split("."))
