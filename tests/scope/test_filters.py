import pytest

from tests.harness import connect, notes

METADATA = {
    "a": {"author": "Ada Lovel", "year": 2024, "day": "2024-03-15", "tags": ["pump", "manual"], "code": "007"},
    "b": {"author": "Bob", "year": "999", "day": "2023-12-01T23:00:00", "tags": ["valve"], "code": 7, "draft": True},
    "c": {"author": "", "year": 2024.5, "day": "unknown", "tags": []},
    "d": {"version": "1.10", "sku": "12E3", "day": "2024-07"},
    "e": {"part": "4711", "until": "9999-12-31", "drift": "1e-3"},
    "f": {"part": ["4711-1", "4711-01", "4711/3", "4711-1-2", "2024-1"], "drift": 500},
}
CASES = [
    ("author", ("=", "is", "IS", "=="), "ada lovel", "a"),
    ("Author", ("≠", "!=", "not is"), "Bob", "ac"),
    ("year", ("=",), 2024, "a"),
    ("year", ("=",), "2024.0", "a"),
    ("year", (">",), "1000", "ac"),
    ("year", ("<",), 2024, "b"),
    ("year", ("≥", ">="), "2024", "ac"),
    ("year", ("≤", "<="), 2024, "ab"),
    ("year", (">",), "soon", ""),
    ("day", (">",), "2023-12-01", "ad"),
    ("day", (">=", "="), "2024", "ad"),
    ("day", ("=",), "2024-03", "a"),
    ("day", (">=",), "2024-07-15", ""),
    ("version", ("=",), "1.1", ""),
    ("version", ("!=",), "1.1", "d"),
    ("sku", ("=",), 12000, ""),
    ("drift", ("<",), 0.01, "e"),
    ("drift", (">",), "1e2", "f"),
    ("part", ("=", "in"), "4711", "e"),
    ("part", ("!=",), 4711, "f"),
    ("part", ("=",), "2024", ""),
    ("part", ("=",), "4711-03", ""),
    ("until", (">",), "2024-03", "e"),
    ("sku", ("=",), "1" * 20_000 + "x", ""),
    ("day", ("<=", "="), "2023/12/1", "b"),
    ("day", ("<",), "2023-12-02T00:30:00+02:00", ""),
    ("author", ("contains",), "LOVE", "a"),
    ("author", ("contains",), "Bob and Ada", ""),
    ("author", ("not contains", "NOT_CONTAINS"), "love", "bc"),
    ("author", ("start with",), "b", "b"),
    ("author", ("end with",), "el", "a"),
    ("author", ("empty",), "", "c"),
    ("tags", ("empty",), None, "c"),
    ("author", ("not empty",), "", "ab"),
    ("author", ("in",), ["Bob", "Eve"], "b"),
    ("author", ("in",), "Ada Lovel, Bob", "ab"),
    ("author", ("in",), "Bobby", ""),
    ("year", ("in",), "[999, 2024]", "ab"),
    ("author", ("not in",), ["Bob"], "ac"),
    *(("author", ("not in",), text, "ac") for text in ('["Bob","Eve",]', "[Bob, Eve]", "('Eve','Bob')", "{'Bob'}")),
    ("author", ("!=", "not contains"), '["Bob"]', "ac"),
    ("year", ("not in", "!="), "[999, 2024,]", "c"),
    ("draft", ("not in",), "[True]", ""),
    ("year", ("contains",), "[2]", ""),
    ("tags", ("is", "contains", "in"), "pump", "a"),
    ("tags", ("not is", "not in"), "pump", "bc"),
    ("code", ("=",), "007", "a"),
    ("code", ("=",), 7, "b"),
    ("draft", ("=",), "true", "b"),
    ("colour", ("=", "!=", "empty", "not contains"), "red", ""),
]


def where(*conditions, **logic):
    keys = ("name", "comparison_operator", "value")
    return {"conditions": [dict(zip(keys, condition, strict=True)) for condition in conditions], **logic}


def add_documents(account):
    datasets = [account.add("One"), account.add("Two", model="bge@Local")]
    for index, (name, metadata) in enumerate(METADATA.items()):
        datasets[index % 2].add(name, [f"pump {name}"], metadata)


@pytest.fixture
async def library(ragflow):
    add_documents(ragflow.account)
    return ragflow


@pytest.mark.parametrize(("key", "operators", "value", "expected"), CASES, ids=lambda value: str(value)[:20])
async def test_an_operator_selects_the_matching_documents(backend, key, operators, value, expected):
    backend.account.datasets.clear()
    add_documents(backend.account)
    async with connect(backend) as assistant:
        for operator in operators:
            assert await assistant.files(metadata_condition=where((key, operator, value))) == set(expected), operator
    assert all(seen.body["document_ids"] for seen in backend.sent("/retrieval"))


@pytest.mark.parametrize("write", [",".join, lambda names: str(tuple(names))], ids=["commas", "tuple"])
async def test_the_limit_counts_the_values_as_they_were_written(backend, write):
    years = [str(year) for year in range(2021, 2222)]
    async with connect(backend) as assistant:
        assert await assistant.files(metadata_condition=where(("year", "in", write(years[:200])))) == {"pump.md"}
        too_many = where(("year", "in", write(years)))
        assert "at most 200" in await assistant.error(question="pump", metadata_condition=too_many)


async def test_logic_ignores_letter_case_and_a_filter_combines_with_document_ids(library):
    both = (("year", ">", 1000), ("tags", "not empty", ""))
    async with connect(library) as assistant:
        await assistant.search()
        for logic, expected in (("and", "a"), ("AND", "a"), (None, "a"), ("or", "abc"), (" Or", "abc")):
            assert await assistant.files(metadata_condition=where(*both, logic=logic)) == set(expected)
        assert await assistant.files(metadata_condition=where(("colour", "=", "red"), both[0])) == set()
        a, b = (dataset.documents[0].id for dataset in library.account.datasets)
        assert await assistant.files(metadata_condition=where(both[0]), document_ids=[a, b]) == {"a"}
        assert await assistant.files(metadata_condition=where(both[0]), document_ids=[b]) == set()


async def test_no_match_searches_nothing_and_says_what_exists(library):
    async with connect(library) as assistant:
        result = await assistant.search(metadata_condition=where(("tags", "=", "fan")))
    assert "Keys and values that exist: “tags” (“pump”, “manual”, “valve”), " in notes(result)
    assert "“author” (“”, “Ada Lovel”, “Bob”)" in notes(result)
    assert library.sent("/retrieval") == []


async def test_an_unknown_operator_lists_the_known_ones(backend):
    async with connect(backend) as assistant:
        message = await assistant.error(question="pump", metadata_condition=where(("year", "like", "2")))
    assert all(operator in message for _, operators, _, _ in CASES for operator in operators[:1])


async def test_generated_rows_do_not_bypass_a_filter(backend):
    dataset = backend.account.datasets[0]
    backend.extra_hits = [{"id": "x", "content": "Summary", "document_id": dataset.id, "dataset_id": dataset.id}]
    async with connect(backend) as assistant:
        assert await assistant.files(metadata_condition=where(("year", "=", 2020))) == {"valve.md"}
