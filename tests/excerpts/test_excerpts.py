"""Passages are made of whole sentences and rows, and come with their context."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from connector.excerpts.excerpt import GAP, Excerpt
from connector.excerpts.markup import without_noise
from connector.excerpts.structure import analyze
from connector.excerpts.units import clauses, split
from connector.output.tables import with_pipes
from tests.harness import connect

NO_PASSAGE = re.compile(rf"(#.*\n)?{re.escape(GAP)}")


async def excerpts_of_ten_hits(backend, question, text, **arguments):
    """Search ten similar documents that do not all fit, and return their excerpts. `text(number)` builds a document.

    Hits without a passage are left out. They show only a gap, or their heading before the gap.
    """
    backend.account.datasets.clear()
    dataset = backend.account.add("Manuals")
    for number in range(10):
        dataset.add(f"{number}.md", [text(number)])
    backend.rank = lambda body, chunks: ([(chunk, 0.5) for chunk in chunks], len(chunks))
    async with connect(backend) as assistant:
        hits = (await assistant.search(question, **arguments))["chunks"]
    assert len(hits) == 10
    assert any(hit.get("truncated") for hit in hits)
    passages = [hit["content"] for hit in hits if not NO_PASSAGE.fullmatch(hit["content"])]
    assert passages
    return passages


def prose(number, sentences=20):
    return "".join(f"Routine step {step} of plant {number} is logged by the operator. " for step in range(sentences))


@pytest.mark.parametrize("amount", ["1250003", "１２５，０００", "百二十五万三", "KP-1250.003"])
@pytest.mark.parametrize("length", [11, 17, 40])
async def test_a_number_in_a_long_sentence_is_whole_or_absent(backend, amount, length):
    def text(number):
        return (
            "その費用についての説明が続き" * length
            + f"支払額は{amount}円であり"
            + "さらに説明が続き" * (20 + number)
            + "ます。"
        )

    contents = await excerpts_of_ten_hits(backend, "支払額はいくらですか", text)
    assert amount in contents[0]
    assert not any(set(amount) & set(content.replace(amount, "")) for content in contents)


def table(number, row, header):
    rows = "".join(row.format(code=f"E-{200 + index}", text=f"Fault {index} of {number}") for index in range(30))
    return f"<table>{header}{rows}</table>"


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (
            "\n<thead>\n<tr>\n<th>Code</th>\n<th>Meaning</th>\n</tr>\n</thead>\n",
            "<tr>\n<td>{code}</td>\n<td>{text}. Stop. Call us.</td>\n</tr>\n",
        ),
        ("<tr><td>Code</td><td>Meaning</td></tr>", "<tr><td>{code}</td><td colspan='2'>{text}</td></tr>"),
        ("<tr><td></td></tr><tr><td>Code</td><td>Meaning</td></tr>", "<tr><td>{code}</td><td>{text}</td></tr>"),
    ],
    ids=["one cell per line", "Word", "Word with a blank first row"],
)
async def test_a_row_is_whole_and_comes_with_its_column_names(backend, header, row):
    contents = await excerpts_of_ten_hits(backend, "What does E-217 mean?", lambda number: table(number, row, header))
    for content in contents:
        assert re.search(r"E-217</td>\s*<td[^>]*>Fault 17", content)
        assert "Meaning" in content
        assert all(part.count("<tr>") == part.count("</tr>") for part in content.split(GAP))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Code | Meaning | Action\n--- | --- | ---\n", "{} | Stop. Wait. | Desk {}\n"),
        ("Code\tMeaning\tAction\r\n", "{}\tStop. Wait.\tDesk {}\r\n"),
        ("<TABLE><TR><TH>Code</TH><TH>Meaning</TH></TR>\n", "<TR>\n<TD>{}</TD>\n<TD>Desk {}</TD>\n</TR>\n"),
        (
            "<table><tr><td colspan=2>Faults</td></tr><tr><td>Code</td><td>Meaning</td></tr>",
            "<tr><td>{}</td><td>Desk {}</td></tr>",
        ),
        ("", "Code：{}; Meaning：Stop. Wait.; Action：Desk {} ——Faults\n"),
    ],
    ids=["no outer pipes", "tabs", "capitals", "a title above the names", "spreadsheet"],
)
async def test_rows_of_other_layouts_are_whole_and_come_with_column_names(backend, header, row):
    def text(number):
        return header + "".join(row.format(f"E-{index}", number) for index in range(200, 260))

    contents = await excerpts_of_ten_hits(backend, "E-247", text, max_bytes=4500)
    for content in contents:
        number = re.search(r"Desk (\d)", content)[1]
        assert header in content
        assert row.format("E-247", number) in content
        rest = content.replace(header, "", 1).replace(GAP, "")
        for index in range(200, 260):
            rest = rest.replace(row.format(f"E-{index}", number).rstrip(), "")
        assert rest.strip() == ""


@pytest.mark.parametrize("number", ["๑๒๕๐๐๐๓", "١٬٢٥٠٬٠٠٣", "2024/05/01", "12:30:59", "1'250'003"])
def test_no_clause_ends_within_a_number(number):
    for lead in range(10, 40):
        assert any(number in clause for clause in clauses("ก" * lead + number + "ก" * 40, 40))


@pytest.mark.parametrize("mark", ["•", "(a)", "12.", "4.1."])
def test_a_list_with_tabs_is_not_a_table(mark):
    assert {unit.kind for unit in split(f"{mark}\tClose the valve. Wait.\n" * 4)} == {"item"}


def test_very_many_tiny_units_are_joined_at_line_ends():
    units = split("7 a\n" * 10_000)
    assert len(units) < 3000
    assert "".join(unit.text for unit in units) == "7 a\n" * 10_000
    assert all(unit.text.endswith("\n") for unit in units)


def test_a_row_requires_a_limited_number_of_rows_with_merged_cells():
    assert max(len(unit.requires) for unit in analyze("<tr><td rowspan=999>Pump</td></tr>" * 500)) < 10


@pytest.mark.parametrize(
    "sentences",
    [
        ["Bis 31. Dezember. ", "Dann nie."],
        ["Set it to 31. ", "Maintain that."],
        ["Dr. Ames set it to 3.5 bar, e.g. for tests. ", "It held!"],
        ["It shall not, save under Art. 28, be sold. ", "Ask."],
        ["It shall not: (1) Sell data. (2) Lend data. ", "Ask."],
        ["轴封每年更换。", "好吗？"],
    ],
)
def test_a_long_paragraph_is_split_into_sentences(sentences):
    assert [unit.text for unit in split(prose(1) + "".join(sentences))][20:] == sentences


@pytest.mark.parametrize(
    "lead_in",
    ["Badge PIN\n---------\n\n", "**Badge PIN**\n\n", "Q: Badge PIN\n", "Question: I lost it.\t", "أين الرمز؟ "],
)
def test_titles_and_questions_in_other_forms_are_lead_ins(lead_in):
    excerpt = Excerpt(f"{lead_in}Go to the desk.", len)
    excerpt.shown = excerpt.missing_units(0, 1)
    assert excerpt.render() == excerpt.text


async def test_a_row_comes_with_the_cell_that_is_merged_into_it(backend):
    def text(number):
        rows = [f"<tr><td>Part {index} of {number}</td><td>{index} Nm</td></tr>" for index in range(40)]
        rows[20] = "<tr><td rowspan='9'>Tern</td><td>Cover</td><td>9 Nm</td></tr>"
        rows[27] = "<tr><td>Impeller</td><td>90 Nm</td></tr>"
        return f"<table><tr><th>Pump</th><th>Part</th><th>Torque</th></tr>{''.join(rows)}</table>"

    assert all(
        "Tern" in content and "90 Nm" in content for content in await excerpts_of_ten_hits(backend, "impeller", text)
    )


async def test_a_wide_row_is_not_cut(backend):
    row = "<tr><td>{code}</td><td>{text}</td>" + "<td>12345</td>" * 60 + "</tr>"
    contents = await excerpts_of_ten_hits(backend, "E-217", lambda number: table(number, row, "<tr><th>Code</th></tr>"))
    assert all("E-217" in content and content.count("<tr>") == content.count("</tr>") for content in contents)


@pytest.mark.parametrize(
    "lead_in",
    [
        "Question: How do I reset my badge PIN?\tAnswer: ",
        "To reset the badge PIN, do this:\n",
        "## Reset the badge PIN\n",
        "问题：如何 reset badge PIN？\t回答：",
    ],
)
async def test_a_lead_in_comes_with_the_text_that_it_introduces(backend, lead_in):
    def text(number):
        return f"{prose(number)}\n{lead_in}Go to the front desk on floor {number}.\n{prose(number)}"

    for content in await excerpts_of_ten_hits(backend, "How do I reset my badge PIN?", text):
        assert re.search(rf"{re.escape(lead_in)}Go to the front desk on floor \d\.", content)


async def test_a_sentence_comes_with_its_heading_and_code_with_its_indentation(backend):
    def text(number):
        lines = "".join(f"        value_{index} = compute({number})  # Set. Then go on.\n" for index in range(30))
        return f"### `RETRIES`\n{prose(number)}\nThe limit of attempts is seven.\n{lines}"

    for content in await excerpts_of_ten_hits(backend, "limit of attempts", text):
        assert content.startswith("### `RETRIES`\n")
        assert "The limit of attempts is seven." in content
        lines = [line for line in content.replace(GAP, "").splitlines() if "value_" in line]
        assert all(re.fullmatch(r" {8}value_.*go on\.", line) for line in lines)


async def test_every_excerpt_has_words(backend):
    contents = await excerpts_of_ten_hits(
        backend, "gasket", lambda number: f"---\n```\n```\n***\n{prose(number, 40)}\n---"
    )
    assert all("Routine step" in content for content in contents)


@pytest.mark.parametrize("format", ["json", "markdown", "compact"])
async def test_inline_pictures_and_position_tags_take_no_room(backend, format):
    picture = f"![Seal](data:image/png;base64,{'iVBORw0KGgo+' * 1000}==)"
    backend.account.add("Pictures").add("a.md", [f"# Gasket\n{picture}\nIt is viton.@@3\t72.0\t523.5\t90.1\t104.0##"])
    async with connect(backend) as assistant:
        text = await assistant.text(question="gasket", format=format)
    assert "![Seal](data:image/png;base64,…)" in text
    assert "It is viton." in text
    assert len(text) < 600
    assert "@@" not in text


def test_text_after_wrapped_picture_data_is_kept():
    lines = ("QUJD" * 19 + "\n") * 3
    assert without_noise(f'<img src="data:image/png;base64,{lines}QQ=="> Torque') == (
        '<img src="data:image/png;base64,…"> Torque'
    )


def test_base64_takes_no_room_when_it_is_indented_or_has_lost_its_prefix():
    data = "iVBORw0KGgo+/" * 100
    assert without_noise(f"base64,{data[:76]}\n  {data[:76]}\n  QQ==) Torque") == "base64,…) Torque"
    assert without_noise(f'"image/png": "{data}==", Torque') == '"image/png": "…", Torque'
    genes = f"A+/B {'GATTACA' * 200}"
    assert without_noise(genes) == genes


def test_a_text_is_split_into_prose_code_and_rows():
    text = (
        "It held!\n"
        "   A paragraph that is indented and runs on past the end of one\n   line is prose. So is this.\n"
        "    x = 1  # Set. Go.\n"
        "| a | b |\n|---|---|\n| 1 | 2 |\n"
        "轴封每年更换。好吗？"
    )
    assert [(unit.kind, unit.text) for unit in split(text)] == [
        ("text", "It held!\n"),
        ("text", "   A paragraph that is indented and runs on past the end of one\n   line is prose. So is this.\n"),
        ("code", "    x = 1  # Set. Go.\n"),
        ("row", "| a | b |\n|---|---|\n"),
        ("row", "| 1 | 2 |\n"),
        ("text", "轴封每年更换。好吗？"),
    ]


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"a B.?:\n\t|#`。1", "```", "<tr>", "</tr>", "<table>", "<td>", "---", "x" * 700])))
def test_joining_the_units_gives_the_original_text(parts):
    text = "".join(parts)
    assert "".join(unit.text for unit in split(text)) == text


def test_a_table_with_pipes_keeps_its_columns():
    html = (
        "See:<table><caption>Torque</caption><tr><th>Pump</th><th colspan=2>Part</th></tr>\n"
        "<tr><td rowspan='2'>Tern</td><td>a|b</td><td>9<br>Nm</td></tr><tr><td>Cover</td><td></td></tr></table>\n"
        "```\n<tr><td>code</td></tr>\n```"
    )
    assert with_pipes(html).splitlines() == [
        *("See:", "Torque", "|Pump|Part|Part|", "|-|-|-|", r"|Tern|a\|b|9 Nm|", "|Tern|Cover||"),
        *("```", "<tr><td>code</td></tr>", "```"),
    ]


def test_the_released_line_functions_use_the_scorer():
    from connector.search import excerpts, lines, relevance

    piece = lines.Piece(f"{prose(1)}The gasket is viton. {prose(2)}", {"which gasket": 1}, 0)
    (text,) = excerpts.fit([[piece]], excerpts.least_room([piece], len), len)
    assert text == f"{GAP}The gasket is viton. {GAP}"
    parts = lines.split(piece.text, [], 40, len)
    relevance.weigh([(piece, parts)], {"which gasket": relevance.terms("which gasket")})
    assert max(part.cost for part in parts) <= 40
    assert max(parts, key=lambda part: part.value).text == "The gasket is viton. "
