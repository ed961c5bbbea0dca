"""An excerpt keeps the meaning of its document, and `wordings` help to choose its passages."""

import json
import re
import textwrap

import pytest

from connector.excerpts.excerpt import GAP
from tests.excerpts.test_excerpts import excerpts_of_ten_hits, prose
from tests.harness import connect, notes

BUDGETS = [4500, 5200, 6000, 8000]


def one_document(backend, chunks, name="a.md", metadata=None):
    backend.account.datasets.clear()
    return backend.account.add("Manuals").add(name, chunks, metadata or {})


def padded(middle):
    """Put the text at a different offset in each document, so that passage boundaries fall at many points in it."""
    return lambda number: f"{prose(number, 9 + number)}\n\n{middle}\n\n{prose(number, 30)}"


@pytest.mark.parametrize("max_bytes", BUDGETS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
async def test_a_wrapped_sentence_is_whole(backend, max_bytes, line_end):
    rule = (
        "Operators must not, under any circumstances and whatever the Shift Lead or Dr. Ames may say about the "
        "Plant Rules, open the bypass cock while the pump runs."
    )

    def text(number):
        return line_end.join(textwrap.wrap(f"{prose(number, 10 + number)}{rule} {prose(number, 30)}", 40))

    passages = [
        " ".join(found.split())
        for found in await excerpts_of_ten_hits(backend, "bypass cock", text, max_bytes=max_bytes)
    ]
    assert rule in passages[0]
    for passage in passages:
        assert (rule in passage) == ("Operators" in passage) == ("bypass" in passage)
        assert all(part.strip().endswith(".") for part in passage.split(GAP) if part.strip())


@pytest.mark.parametrize("max_bytes", BUDGETS)
@pytest.mark.parametrize("bullet", ["- ", "1. ", "(a) ", "•", "\uf0b7 ", "・", ""])
@pytest.mark.parametrize("space", ["\n", "\n\n"])
async def test_a_list_is_whole_and_comes_with_its_lead_in(backend, max_bytes, bullet, space):
    items = [f"{bullet}Leave hatch {number} of the housing unbolted during a shift change" for number in range(14)]
    items[11] = f"{bullet}Open the bypass cock"
    block = space.join(["Never do any of the following:", *items])
    passages = await excerpts_of_ten_hits(backend, "bypass cock", padded(block), max_bytes=max_bytes)
    for passage in passages:
        assert (block in passage) == ("hatch" in passage or "bypass" in passage or "Never" in passage)


async def test_an_item_of_a_long_list_comes_with_its_lead_in(backend):
    items = [f"- leave hatch {number} of the housing unbolted during a shift change\n" for number in range(80)]
    items[60] = "- open the bypass cock\n"
    for passage in await excerpts_of_ten_hits(
        backend, "bypass cock", padded(f"Never do the following:\n{''.join(items)}")
    ):
        assert "Never do the following:" in passage
        assert items[60] in passage


async def test_a_cell_that_spans_columns_is_shown_in_each(backend):
    rows = "<tr><th>Plan</th><th>A</th><th>B</th><th>C</th></tr><tr><td>Backups</td><td>no</td><td colspan='2'>yes</td>"
    one_document(backend, [f"<table>{rows}</tr></table>"])
    async with connect(backend) as assistant:
        assert "|Backups|no|yes|yes|" in await assistant.text(question="backups", format="compact")


@pytest.mark.parametrize("max_bytes", BUDGETS)
async def test_a_cell_that_spans_rows_comes_with_the_row_that_was_asked_for(backend, max_bytes):
    def text(number):
        parts = ["Cover", "Flange", "Foot", "Impeller"]
        groups = [
            f"<tr><td rowspan='4'>{model}</td>"
            + "<tr>".join(f"<td>{part}</td><td>{model[0]}{number}{len(part)} Nm</td></tr>" for part in parts)
            for model in ["Auk", "Crane", "Dove", "Eider", "Finch", "Gull", "Tern", "Heron", "Ibis", "Jay", "Kite"]
        ]
        return f"<table><tr><th>Pump</th><th>Part</th><th>Torque</th></tr>{''.join(groups)}</table>"

    for passage in await excerpts_of_ten_hits(backend, "Tern impeller torque", text, max_bytes=max_bytes):
        assert re.search(r"<th>Torque.*Tern.*<td>Impeller</td><td>T\d8 Nm", passage)


@pytest.mark.parametrize("fence", ["~~~", "```"])
async def test_a_comment_in_a_listing_is_not_a_heading(backend, fence):
    text = f"# Setup\n{fence}\n# wipe the disk\nrm -r data\n{fence}\n\n{prose(1, 60)}\n\nThe gasket is viton."
    document = one_document(backend, [text])
    async with connect(backend) as assistant:
        (hit,) = (await assistant.search("gasket", max_bytes=1200))["chunks"]
        outline = await assistant.search("*", document_ids=[document.id], page_size=1)
    assert hit["content"].startswith(f"# Setup\n{GAP}")
    assert "wipe" not in hit["content"]
    assert "wipe" not in json.dumps(outline.get("headings"))


@pytest.mark.parametrize("max_bytes", BUDGETS)
async def test_a_value_comes_with_its_parent_keys(backend, max_bytes):
    def text(number):
        variables = "".join(f"      VALUE_{index}: {number}\n" for index in range(45))
        return "services:\n" + "".join(
            f"  {name}:\n    environment:\n{variables}    limits:\n      memory: {size}M\n"
            for size, name in enumerate(["api", "web", "queue", "cache", "mail", "search", "cron"])
        )

    passages = await excerpts_of_ten_hits(backend, "memory limit", text, max_bytes=max_bytes)
    assert "memory:" in passages[0]
    for passage in passages:
        assert passage.startswith("services:\n")
        plain = passage.replace(GAP, "")
        for match in re.finditer(r"    limits:\n      memory: (\d)M", plain):
            service = re.findall(r"(?m)^  (\w+):$", plain[: match.start()])[-1]
            assert service == ["api", "web", "queue", "cache", "mail", "search", "cron"][int(match[1])]
        assert plain.count("memory:") == plain.count("limits:")


CODE = "".join(f"    value_{index} = compute({index})\n" for index in range(60))
KEYS = CODE.replace(" = compute(", ": (")
PRICES = "".join(f"| Part {index} | {index} |\n" for index in range(90))
PROSE = prose(1, 40)


@pytest.mark.parametrize("format", ["json", "compact"])
@pytest.mark.parametrize(
    ("before", "target", "context", "unrelated"),
    [
        (f"paths:\n  /api:\n{KEYS}  /cache:\n{KEYS}", "    gasket: 5\n", ["paths:", "/cache:"], ""),
        (f"web:\n{KEYS}# old: 1\n{KEYS}", "    gasket: 5\n", ["web:"], ""),
        (f"[web]\n{CODE}[cache]\n{CODE}", "gasket = 5\n", ["[cache]"], ""),
        (f"if dry:\n{CODE}else:\n{CODE}", "    gasket = 5\n", ["if dry:", "else:"], ""),
        (f"# Deprecated.\ndef old():\n{CODE}def new():\n{CODE}", "    gasket = 5\n", ["def new():"], "Deprecated"),
        (f"## Pumps\n{PROSE}\n\n**Forbidden**\n\n{PROSE}", "The gasket.", ["## Pumps", "**Forbidden**"], ""),
        (
            f"Pumps\n=====\n{PROSE}\n\nSafe\n----\n{PROSE}\n\nRisky\n-----\n{PROSE}",
            "The gasket.",
            ["Pumps", "Risky"],
            "",
        ),
        (f"# wipe the disk\nrm -r data\n~~~\n\n## Seals\n{PROSE}", "The gasket.", ["## Seals"], "wipe"),
        (f"| Part | Torque |\n|-|-|\n{PRICES}\n| Part | Price |\n|-|-|\n{PRICES}", "| Gasket | 9 |", ["Price"], ""),
        (
            "<table><caption>Forbidden loads</caption>" + "<tr><td>Part</td><td>1</td></tr>" * 400,
            "<tr><td>Gasket</td><td>9</td></tr></table>",
            ["Forbidden loads"],
            "",
        ),
        (f"{PROSE}\n\nNever do this. It can kill.\n" + "- lift a lid\n" * 200, "- cut the gasket", ["Never"], ""),
        (f"{PROSE}\n\nNever:\n" + "• Lift a lid.\nIt is hot.\n" * 99, "• Cut the gasket.", ["Never:"], ""),
    ],
    ids="yaml comment toml else python bold rst listing tables caption lead-in pdf".split(),  # noqa: SIM905
)
async def test_a_passage_comes_with_its_context(backend, format, before, target, context, unrelated):
    one_document(backend, [before + target])
    async with connect(backend, format=format) as assistant:
        text = await assistant.text(question="gasket", max_bytes=1500)
    assert GAP in text
    assert re.search("(?s)" + ".*".join(map(re.escape, context)) + ".*[Gg]asket", text.partition('"similarity"')[0])
    assert not unrelated or unrelated not in text


async def test_a_sentence_of_a_double_spaced_pdf_is_whole(backend):
    rule = "Operators must not, whatever the\n\nShift Lead says to the\n\nPlant Manager, open the bypass cock.\n\n"

    def text(number):
        return f"{prose(number, 12)[: 690 + 10 * number]}.\n\n{rule}{prose(number, 30)}"

    assert all(rule in passage for passage in await excerpts_of_ten_hits(backend, "bypass cock", text))


async def test_a_lone_surrogate_in_a_long_chunk_does_not_fail_the_search(backend):
    document = one_document(backend, ["The gasket is viton."])
    backend.extra_hits = [{"id": "a" * 16, "content": f"{PROSE}\ud83d{PROSE}", "document_id": document.id}]
    async with connect(backend) as assistant:
        assert "viton" in await assistant.text(question="gasket", max_bytes=2000)


async def test_a_line_of_code_comes_with_its_class_and_function(backend):
    def text(number):
        body = "".join(f"        value_{index} = compute({number})\n" for index in range(60))
        method = f"    def close(self):\n{body}"
        return f"class Valve:\n{method}        return self\n\n\nclass Pump:\n{method}        gasket = None\n{body}"

    for passage in await excerpts_of_ten_hits(backend, "gasket", text):
        assert re.search(r"(?s)class Pump:\n    def close\(self\):\n.*gasket = None", passage)


@pytest.mark.parametrize("format", ["json", "markdown", "compact"])
async def test_control_characters_are_dropped(backend, format):
    one_document(backend, ["The gasket" + "\0" * 2000 + " is\x07\x1e \x1b[1;32mviton\x1b[0m."])
    async with connect(backend) as assistant:
        assert "The gasket is viton." in await assistant.text(question="gasket", format=format)


@pytest.mark.parametrize("format", ["json", "markdown", "compact"])
async def test_a_pdfs_bookmarks_are_not_shown_as_metadata(backend, format):
    outline = [{"depth": 0, "title": f"Bookmark {number}"} for number in range(40)]
    one_document(backend, ["The gasket is viton."], "a.pdf", {"outline": outline, "year": 2024})
    async with connect(backend, tools="all") as assistant:
        texts = [
            await assistant.text(question="gasket", format=format),
            await assistant.text(question="*", dataset_ids="Manuals"),
            await assistant.text("list_documents", dataset_id="Manuals"),
        ]
    assert all("2024" in text and "Bookmark" not in text for text in texts)


async def test_reading_a_chunk_leaves_out_the_data_of_its_picture(backend):
    document = one_document(backend, [f"![Seal](data:image/png;base64,{'iVBORw0KGgo+' * 1000}==) It is viton."])
    async with connect(backend, tools="all") as assistant:
        (chunk,) = (await assistant.call("read", document_id=document.id))["chunks"]
    assert chunk["content"] == "![Seal](data:image/png;base64,…) It is viton."


async def test_a_hit_without_room_shows_its_heading_or_a_gap(backend):
    openings = ["## Gaskets\n", "Gaskets wear. ", "and so the gasket must not. ", "Never do this to a gasket:\n"]
    one_document(backend, [f"The gasket is viton. {prose(9)}", *(opening + prose(1, 40) for opening in openings)])
    backend.rank = lambda body, chunks: ([(chunk, 0.5) for chunk in chunks], len(chunks))
    async with connect(backend) as assistant:
        first, *others = (await assistant.search("viton gasket", max_bytes=3150))["chunks"]
        compact = await assistant.text(question="viton gasket", max_bytes=1500, format="compact")
    assert "The gasket is viton." in first["content"]
    assert sorted(hit["content"] for hit in others) == [f"## Gaskets\n{GAP}", GAP, GAP, GAP]
    assert "Left out: 4 weaker hits" in compact


@pytest.mark.parametrize("format", ["json", "markdown", "compact"])
@pytest.mark.parametrize("padding", ["", prose(1, 200) + "\n\n"], ids=["whole", "cut"])
@pytest.mark.parametrize(
    ("end", "is_open"),
    [
        ("Check the gasket if both:\n- the pump is cold\n- the seal is\n  dry", True),
        ("(b) the gasket is dry and has been\nstored for a year; and", True),
        ("Check the gasket if both:", True),
        ("| Part | Torque |\n|---|---|\n| Gasket | 9 |", True),
        ("<table><tr><td>Gasket</td><td>9</td></tr>", True),
        ("```\ngasket = 1", True),
        ("```\ngasket = 1\n```", False),
        ("<table><tr><td>Gasket</td><td>9</td></tr></table>", False),
        ("- gasket\n- seal\n\nThat is all.", False),
    ],
)
async def test_a_passage_that_ends_in_an_open_list_says_how_to_get_the_rest(backend, format, padding, end, is_open):
    one_document(backend, [padding + end])
    async with connect(backend, format=format) as assistant:
        assert ("neighbors=1" in await assistant.text(question="gasket", max_bytes=2000)) == is_open
        assert "neighbors=1" not in await assistant.text(question="gasket", max_bytes=2000, neighbors=1)


async def test_an_open_list_that_is_not_shown_gets_no_note(backend):
    one_document(backend, [f"The gasket is viton. {prose(1, 200)}\n\nCheck these:\n" + "- the seal\n" * 120])
    async with connect(backend) as assistant:
        assert "neighbors" not in notes(await assistant.search("gasket", max_bytes=2000))


async def test_wordings_choose_the_passage_and_are_never_sent(backend):
    answer = "Staff accrue twenty-five days of annual leave."
    chunks = [f"{prose(number, 60)}Holiday rota {number} hangs in the hall. {prose(number)}" for number in range(12)]
    one_document(backend, [*chunks, f"{prose(1, 60)}{answer} {prose(2, 60)}"])
    backend.rank = lambda body, chunks: ([(chunk, 0.5) for chunk in chunks], len(chunks))
    wordings = ["annual leave entitlement", "days of leave that staff accrue", "Staff get 20 days of annual leave."]
    async with connect(backend) as assistant:
        assert answer in await assistant.text(question="how much holiday", wordings=wordings)
        assert len(backend.requests) == 2
        assert answer not in await assistant.text(question="how much holiday")
    first, second = (seen.body for seen in backend.sent("/retrieval"))
    assert first == second


async def test_a_wording_causes_no_exact_match_and_no_note(backend):
    one_document(backend, ["The gasket is viton.", "E-217 is a fault."])
    backend.rank = lambda body, chunks: (list(zip(chunks, [0.5, 0.1], strict=True)), 2)
    async with connect(backend) as assistant:
        result = await assistant.search("gasket", wordings=["E-217", '"Kerberos ticket" MAX_SIZE'])
    assert ([hit["content"] for hit in result["chunks"]], notes(result)) == (["The gasket is viton."], "")


async def test_more_than_three_wordings_are_refused(backend):
    async with connect(backend) as assistant:
        error = await assistant.error(question="pump", wordings=["a", "b", "c", "d"])
    assert "wordings" in error
    assert "3" in error
