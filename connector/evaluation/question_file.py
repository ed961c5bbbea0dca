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
from connector.text import decode, fold, one_line, quote, some

logger = logging.getLogger(__name__)

_COLUMNS = ("question", "document", "answer", "dataset")
_DELIMITERS = ",;\t"
_HEADER_SEARCH_CHARACTERS = 100_000  # Below the largest cell that `csv` reads, so a wrong delimiter raises no error.
_PATH_BYTES = 300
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

    @property
    def columns(self) -> list[str]:
        """The names of the columns, in lower case and in the singular."""
        return [fold(cell).removesuffix("s") for cell in self.cells]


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
    _check_header(header)
    rows = list(islice(_rows_below(header, text), limits.EVAL_QUESTIONS + 1))
    if len(rows) > limits.EVAL_QUESTIONS:
        raise ValueError(f"The file is over the limit of {limits.EVAL_QUESTIONS:,} rows. Split the file.")
    if not rows:
        raise ValueError("The file has no questions. Add a row for each question below the header.")
    # Some programs end every row with a delimiter. If only some rows are too long, their cells have shifted.
    width = max(len(header.cells), min(len(cells) for _, cells in rows))
    for number, cells in rows:
        if len(cells) > width or any(cells[len(header.cells) :]):
            raise ValueError(
                f"Row {number} has more cells than the header. "
                f"Put double quotes around any text that contains {header.delimiter!r}."
            )
    columns = header.columns
    return [_question(number, dict(zip(columns, cells, strict=False))) for number, cells in rows]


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


def _find_header(text: str) -> _Header:
    """Return the first row that names the most known columns, with the delimiter that separates those names."""
    candidates = [
        _Header(number, delimiter, cells)
        for delimiter in _DELIMITERS
        for number, cells in _rows(text[:_HEADER_SEARCH_CHARACTERS], delimiter, strict=False)
    ]
    if not candidates:
        raise ValueError(f"The file is empty. {_HEADER_ADVICE}")
    return max(candidates, key=lambda header: (len(set(header.columns) & set(_COLUMNS)), -header.row))


def _check_header(header: _Header) -> None:
    columns = header.columns
    found = f"Row {header.row} has {_quoted(header.cells)}."
    if "question" not in columns:
        raise ValueError(f"There is no question column. {found} {_HEADER_ADVICE}")
    if "document" not in columns and "answer" not in columns:
        raise ValueError(f"There is no document or answer column. {found} {_HEADER_ADVICE}")
    for name in _COLUMNS:
        if columns.count(name) > 1:
            raise ValueError(f"There is more than one {name} column. Rename or delete the others.")
    if unused := [cell for cell, name in zip(header.cells, columns, strict=True) if cell and name not in _COLUMNS]:
        logger.warning("These columns are ignored: %s. The known columns are %s.", _quoted(unused), some(_COLUMNS))


def _quoted(cells: Sequence[str]) -> str:
    return some([quote(cell) for cell in cells if cell])


def _rows_below(header: _Header, text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows of questions. The header is skipped where it repeats, as it does in joined files."""
    for number, cells in _rows(text, header.delimiter, strict=True):
        if number > header.row and cells != header.cells:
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
