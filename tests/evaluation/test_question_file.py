"""Question files as spreadsheets and people save them."""

import csv
import io
import zipfile

import pytest

from connector import limits
from connector.errors import SettingsError
from connector.evaluation import question_file

HEADER = ["question", "document", "answer", "dataset"]
ROWS = [
    ['Is "T40-SK" a kit, or; a part?', "pump.md", "a seal,\ntwo rings", "Manuals"],
    ["Wie oft wird die Düse geprüft?", "", "einmal im Jahr", ""],
]


@pytest.fixture
def read(tmp_path):
    def read(content):
        (path := tmp_path / "questions.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return question_file.read(path)

    return read


def saved(rows, delimiter=","):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_every_delimiter_and_encoding_gives_the_same_questions(read, delimiter, encoding):
    questions = read(saved([HEADER, *ROWS], delimiter).encode(encoding))
    assert [list(question) for question in questions] == [[2, *ROWS[0]], [3, *ROWS[1]]]


@pytest.mark.parametrize(
    ("rows", "numbers"),
    [
        ([["Questions"], ["Draft, May; by the pump team", "", ""], [], HEADER, *ROWS], [5, 6]),
        ([[" QUESTION ", "Documents", "Answer", "DataSet"], *ROWS], [2, 3]),
        ([HEADER, ["", "", "", ""], ROWS[0], [], [" "], ROWS[1], ["", ""]], [3, 6]),
        ([["", *row[::-1]] for row in (HEADER, *ROWS)], [2, 3]),
        ([[*row, ""] for row in (HEADER, *ROWS)], [2, 3]),
        ([HEADER, ROWS[0], ["\ufeffQuestion", *HEADER[1:]], ROWS[1][:3]], [2, 4]),
    ],
    ids=["title", "header case", "empty rows", "column order", "trailing delimiter", "repeated header"],
)
@pytest.mark.parametrize("delimiter", ",;\t")
def test_the_layout_does_not_matter_and_rows_keep_their_numbers(read, rows, numbers, delimiter):
    questions = read(saved(rows, delimiter))
    assert [list(question[1:]) for question in questions] == ROWS
    assert [question.row for question in questions] == numbers


def test_a_misspelled_or_unnamed_column_is_named_in_a_warning(read, caplog):
    assert read("question,document,anwser,,\nWhy?,a.md,because,so,\n")[0].answer == ""
    assert "ignored: “anwser”, “column 4”." in caplog.text


def test_an_answer_that_could_be_found_by_chance_gets_a_warning(read, caplog):
    read("question,document,answer\nIs it?,,Yes\nHow?,a.md,\nWhen?,,every year\n")
    assert "found by chance. Copy a phrase in these rows: 2." in caplog.text


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "The file is empty"),
        ("question,answer\n,\n", "has no questions"),
        ("Title\nquery;answer\nWhy?;because\n", "no question column. Row 2 has “query”, “answer”"),
        ("question,dataset\nWhy?,Manuals\n", "no document or answer column"),
        ("question,answer,Answer\nWhy?,a,b\n", "more than one answer column"),
        ("question,answer\nWhy?,so\n\nHow?,\n", "Row 4, “How?”, has nothing to check"),
        ("question,answer\n,because\n", "Row 2 has no question"),
        ("question,answer\n*,because\n", "Row 2 has no question"),
        ("question,answer\nWhy?,-\n", "Row 2, “Why?”, has an answer with no letters or digits"),
        ("question,answer\nWhen,every 6,000 hours\n", "Row 2 has more cells than the header"),
        ("question,document,answer\nWhen, roughly?,a.md,\n", "Row 2 has more cells than the header"),
        ("question,answer\nWhy?,so\nquestion,document,answer\nHow?,a.md,so\n", "Row 3 is a second header"),
        ('question,answer\nWhy?,so\nHow?,"like this\nWhen?,now\n', "Row 3 is not valid CSV"),
        (f"question,answer\n{'why ' * 3000},so\n", "cannot be searched"),
    ],
    ids=lambda value: value[:30],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(read, content, expected):
    with pytest.raises(SettingsError) as error:
        read(content)
    assert "questions.csv" in str(error.value)
    assert expected in str(error.value)


def test_a_workbook_or_a_missing_file_is_refused(read, tmp_path):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as workbook:
        workbook.writestr(zipfile.ZipInfo("xl/workbook.xml"), bytes(range(256)))
    with pytest.raises(SettingsError, match="Save the questions as CSV"):
        read(data.getvalue())
    with pytest.raises(SettingsError, match="No such file"):
        question_file.read(tmp_path / "absent.csv")


def test_the_limits_on_rows_and_bytes(read):
    at_limit = "question,answer\n" + "Why?,so\n,\n" * limits.EVAL_QUESTIONS
    assert len(read(at_limit)) == 10_000
    with pytest.raises(SettingsError, match="limit of 10,000 rows"):
        read(at_limit + "How?,so\n")
    with pytest.raises(SettingsError, match="limit of 10 MB"):
        read(b"\n" * (limits.EVAL_FILE_BYTES + 1))
