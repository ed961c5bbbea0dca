"""Read a CSV file of questions, as a spreadsheet saves it."""

import csv
import io
import logging
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from connector import limits
from connector.errors import ArgumentError, SettingsError
from connector.evaluation.judge import comparable
from connector.retrieval.arguments import SearchArguments
from connector.text import decode, one_line, quote, size, some

logger = logging.getLogger(__name__)

_COLUMNS = ("question", "document", "answer", "dataset")
_DELIMITERS = ",;\t"
_HEADER_SEARCH_CHARACTERS = 100_000  # Below the largest cell that `csv` reads, so a wrong delimiter raises no error.
_PATH_BYTES = 300
_SHORT_ANSWER_BYTES = 4  # "Yes" and "15" are shorter.
_HEADER_ADVICE = "The header needs a question column, and a document or an answer column."


class Question(NamedTuple):
    row: int  # The row's number in a spreadsheet.
    text: str
    document: str
    answer: str
    dataset: str

    @property
    def dataset_ids(self) -> list[str]:
        return [self.dataset] if self.dataset else []


class _Header(NamedTuple):
    row: int
    delimiter: str
    cells: list[str]


def read(path: Path) -> list[Question]:
    """Return the questions. Raise SettingsError, with the cause and the next step, if any row cannot be used."""
    try:
        return _parse(_read_text(path))
    except ValueError as error:
        raise SettingsError(f"{quote(str(path), _PATH_BYTES)}: {error}") from None


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(limits.EVAL_FILE_BYTES + 1)
    except OSError as error:
        raise ValueError(f"{error.strerror}. Name a CSV file of questions.") from None
    if len(data) > limits.EVAL_FILE_BYTES:
        raise ValueError(f"The file is over the limit of {limits.EVAL_FILE_BYTES // 10**6} MB. Split the file.")
    try:
        return decode(data, path.name)
    except ValueError:
        raise ValueError("The file is not readable text. Save the questions as CSV in UTF-8.") from None


def _parse(text: str) -> list[Question]:
    header = _find_header(text)
    columns = _column_names(header.cells)
    rows = list(islice(_rows_below(header, text), limits.EVAL_QUESTIONS + 1))
    if len(rows) > limits.EVAL_QUESTIONS:
        raise ValueError(f"The file is over the limit of {limits.EVAL_QUESTIONS:,} rows. Split the file.")
    if not rows:
        raise ValueError("The file has no questions. Add a row for each question below the header.")
    questions = [_question(number, dict(zip(columns, cells, strict=False))) for number, cells in rows]
    _warn_of_ignored_columns(header, [cells for _, cells in rows])
    _warn_of_short_answers(questions)
    return questions


def _warn_of_ignored_columns(header: _Header, rows: Sequence[list[str]]) -> None:
    columns = _column_names(header.cells)
    filled = sorted({index for cells in rows for index, cell in enumerate(cells) if cell})
    ignored = [
        quote(header.cells[index] or f"column {index + 1}") for index in filled if columns[index] not in _COLUMNS
    ]
    if ignored:
        logger.warning("These columns are ignored: %s. The known columns are %s.", some(ignored), some(_COLUMNS))


def _warn_of_short_answers(questions: Sequence[Question]) -> None:
    rows = [str(question.row) for question in questions if 0 < size(question.answer) < _SHORT_ANSWER_BYTES]
    if rows:
        logger.warning("A very short answer can be found by chance. Copy a phrase in these rows: %s.", some(rows))


def _rows(text: str, delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the cells of each row that is not empty. With `strict`, a misplaced quote is an error."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            if "".join(cells).strip():
                yield number, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise ValueError(
            f"Row {number + 1} is not valid CSV ({error}). A cell that starts with a double quote must end with one, "
            "and quotes inside the cell must be doubled."
        ) from None


def _column_names(cells: Sequence[str]) -> list[str]:
    """Return the cells as column names: in lower case, without punctuation, and in the singular."""
    return [comparable(cell).removesuffix("s") for cell in cells]


def _is_header(cells: Sequence[str]) -> bool:
    names = _column_names(cells)
    return "question" in names and ("document" in names or "answer" in names)


def _find_header(text: str) -> _Header:
    """Return the first row that has the required columns with any of the delimiters."""
    candidates = sorted(
        _Header(number, delimiter, cells)
        for delimiter in _DELIMITERS
        for number, cells in _rows(text[:_HEADER_SEARCH_CHARACTERS], delimiter, strict=False)
    )
    header = next((candidate for candidate in candidates if _is_header(candidate.cells)), None)
    if header is None:
        raise ValueError(f"{_describe_missing_column(candidates)} {_HEADER_ADVICE}")
    for name in _COLUMNS:
        if _column_names(header.cells).count(name) > 1:
            raise ValueError(f"There is more than one {name} column. Rename or delete the others.")
    return header


def _describe_missing_column(candidates: Sequence[_Header]) -> str:
    if not candidates:
        return "The file is empty."
    closest = max(candidates, key=lambda row: (len(set(_column_names(row.cells)) & set(_COLUMNS)), len(row.cells)))
    missing = "document or answer" if "question" in _column_names(closest.cells) else "question"
    return f"There is no {missing} column. Row {closest.row} has {some([quote(cell) for cell in closest.cells])}."


def _rows_below(header: _Header, text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows of questions. The header may repeat, as it does in joined files."""
    for number, cells in _rows(text, header.delimiter, strict=True):
        if number <= header.row:
            continue
        if _is_header(cells):
            if _column_names(cells) != _column_names(header.cells):
                raise ValueError(f"Row {number} is a second header, unlike row {header.row}. Keep only one header.")
        elif len(cells) > len(header.cells):
            raise ValueError(
                f"Row {number} has more cells than the header. Remove any {header.delimiter!r} at the end of the row, "
                "and put double quotes around text that contains that character."
            )
        else:
            yield number, cells


def _question(row: int, cells: dict[str, str]) -> Question:
    text, document, answer, dataset = (cells.get(name, "") for name in _COLUMNS)
    question = Question(row, one_line(text), document, answer, dataset)
    if not comparable(question.text):
        raise ValueError(f"Row {row} has no question. Add one in words, or delete the row.")
    label = f"Row {row}, {quote(question.text)},"
    if not question.document and not question.answer:
        raise ValueError(f"{label} has nothing to check. Give a document or an answer, or delete the row.")
    if question.answer and not comparable(question.answer):
        raise ValueError(
            f"{label} has an answer with no letters or digits. Give the answer's words, or empty the cell."
        )
    try:
        SearchArguments.parse({"question": question.text, "dataset_ids": question.dataset_ids})
    except ArgumentError as error:
        raise ValueError(f"{label} cannot be searched: {error}") from None
    return question
