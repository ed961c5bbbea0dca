"""Find the distinctive terms of a question that no hit contains."""

import re
from collections.abc import Collection, Sequence

from connector.excerpts.exact import Literal, found_in
from connector.excerpts.terms import Terms, searchable, stem
from connector.text import fold, keywords

_KEYWORD_QUERY_WORDS = 3  # A question of up to this many words is a keyword query, in which every word is distinctive.
# A longer question may mention a name only in passing, so its names are not reported.
_MAX_WORDS_FOR_NAMES = 13
_MAX_KEYWORDS_FOR_NAMES = 8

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
    question: str, terms: Terms, literals: Sequence[Literal], found: Collection[str], hit_text: str, file_names: str
) -> list[str]:
    """Return the question's literals, proper names and keywords that occur in no hit and in no file name.

    `found` has the literals that some hit contains. `hit_text` is the searchable form of all hits.
    """
    found = {*found, *found_in(file_names, literals)}
    text = hit_text + searchable(file_names)
    is_keyword_query = max(len(question.split()), len(list(keywords(question)))) <= _KEYWORD_QUERY_WORDS
    stems = {}
    if len(question.split()) <= _MAX_WORDS_FOR_NAMES and len(terms.words) <= _MAX_KEYWORDS_FOR_NAMES:
        # A capital at the start of a sentence does not mark a name. The prefix lets a first keyword count as a name.
        proper_names = _proper_names(f"- {question}" if is_keyword_query else question)
        stems = {name: stem(fold(name), len(name)) for name in proper_names}
    # If the query has a literal, its other words are not distinctive, like "meaning" in "E-217 meaning".
    if is_keyword_query and not literals and any(term in text for term in terms.stems):
        names = set(map(fold, stems))
        stems |= {word: stem(word) for word in terms.words if len(word) > 2 and word not in names}

    literal_texts = [literal.text for literal in literals]
    absent = [literal for literal in literal_texts if literal not in found and not _has_variant(literal, text)]
    folded_literals = fold(" ".join(literal_texts))
    absent += [word for word, term in stems.items() if term not in text and fold(word) not in folded_literals]
    return absent


def _proper_names(question: str) -> list[str]:
    names = [name.strip() for name in _NAME.findall(question)]
    if _GERMAN.search(question):  # German capitalizes every noun.
        names = [name for name in names if not name.istitle()]
    return [name for name in names if any(keywords(name))]


def _has_variant(literal: str, text: str) -> bool:
    """Return whether the text contains the literal in another form.

    People write COVID19 for COVID-19, and a document can describe `Queue` and `put` without containing `Queue.put`.
    """
    if code := _CODE.fullmatch(literal.lower()):
        return f" {code[1]}{code[2]} " in text or f" {code[1]} {code[2]} " in text
    is_dotted_name = "." in literal and literal.replace(".", "").isidentifier()
    return is_dotted_name and all(searchable(part, ascii_only=True) in text for part in literal.split("."))
