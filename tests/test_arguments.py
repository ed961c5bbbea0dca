import json

import jsonschema
import pytest

from connector.retrieval.arguments import SearchArguments
from tests.harness import connect, notes

FILTER = {"logic": "and", "conditions": [{"name": "year", "comparison_operator": ">", "value": "2021"}]}
EMPTY_VALUES = (None, "", " ", "null", "NULL", ["null"], [None], [""], [], "[]", '["null"]', "[None]")


@pytest.mark.parametrize(
    ("name", "clean", "loose_forms"),
    [
        ("question", "3", [3, " 3\n", ["3"]]),
        ("page_size", 2, ["2", " 2 ", 2.0, "2.0"]),
        ("similarity_threshold", 0.8, ["0.8", ".8"]),
        ("keyword", False, ["false", "False", " FALSE ", 0, "no"]),
        ("keyword", True, ["true", "True", 1]),
        ("format", "markdown", ["Markdown", " MARKDOWN "]),
        ("document_ids", ["valve.md"], ["valve.md", '["valve.md"]', "['valve.md']", ["valve.md", None], [" VALVE.md"]]),
        ("extra_questions", ["valve, pump"], ["valve, pump", '["valve, pump"]']),
        (
            "metadata_condition",
            FILTER,
            [json.dumps(FILTER), str(FILTER), FILTER["conditions"], FILTER["conditions"][0]],
        ),
        (
            "metadata_condition",
            None,
            [{}, "{}", {"conditions": []}, {"logic": "and", "conditions": None}, *EMPTY_VALUES],
        ),
        *(
            (name, None, EMPTY_VALUES)
            for name in ("dataset_ids", "document_ids", "rerank_id", "page", "keyword", "format")
        ),
        *((name, None, [0, 0.0, "0"]) for name in ("page", "page_size", "top_k", "max_bytes", "max_per_document")),
    ],
)
async def test_loosely_written_values_give_the_same_result_as_valid_values(backend, name, clean, loose_forms):
    async with connect(backend) as assistant:
        expected = await assistant.text(**{"question": "pump"} | ({} if clean is None else {name: clean}))
        sent = backend.sent("/retrieval")[-1].body
        for form in loose_forms:
            backend.requests.clear()
            assert await assistant.text(**{"question": "pump", name: form}) == expected, form
            assert sent in [seen.body for seen in backend.requests], form


async def test_a_client_that_must_send_every_argument_gets_the_default_search(backend):
    blank = {"string": "", "array": [], "integer": 0, "boolean": False}
    condition = {"name": "", "comparison_operator": "", "value": ""}
    async with connect(backend) as assistant:
        schema = (await assistant.client.list_tools()).tools[0].input_schema
        arguments = {name: blank.get(field["type"]) for name, field in schema["properties"].items()}
        arguments |= {
            "question": "pump",
            "format": "json",
            "similarity_threshold": 0.2,
            "vector_similarity_weight": 0.3,
        }
        arguments["metadata_condition"] = {"logic": "and", "conditions": [condition]}
        jsonschema.validate(arguments, schema)
        assert await assistant.text(**arguments) == await assistant.text(question="pump")


async def test_the_advised_value_for_the_in_operator_is_valid_under_the_schema(backend):
    wanted = {"conditions": [{"name": "year", "comparison_operator": "in", "value": "2019,2020"}]}
    async with connect(backend) as assistant:
        schema = (await assistant.client.list_tools()).tools[0].input_schema
        assert "For in: a,b,c" in str(schema)
        jsonschema.validate({"question": "pump", "metadata_condition": wanted}, schema)
        assert await assistant.files(metadata_condition=wanted) == {"valve.md"}


async def test_ids_may_share_a_string_and_a_name_may_contain_a_comma(backend):
    other = backend.account.add("R&D, 2025")
    other.add("plan.md", ["pump plan"])
    backend.account.add("Third").add("no.md", ["pump"])
    ids = f"{backend.account.datasets[0].id}, {other.id}"
    async with connect(backend) as assistant:
        for form in (ids, [ids]):
            assert await assistant.files(dataset_ids=form) == {"pump.md", "valve.md", "plan.md"}
        assert await assistant.files(dataset_ids="R&D, 2025") == {"plan.md"}


async def test_a_name_may_look_like_a_list_or_a_number(backend):
    backend.account.add("2024").add("[draft] plan [v2]", ["pump"])
    async with connect(backend) as assistant:
        assert await assistant.files(dataset_ids=2024, document_ids="[draft] plan [v2]") == {"[draft] plan [v2]"}


@pytest.mark.parametrize("nothing", ["null", "NULL", "[]"])
async def test_null_is_a_valid_question_but_not_a_valid_id(backend, nothing):
    async with connect(backend, tools="read") as assistant:
        assert (await assistant.search(nothing))["query_info"]["question"] == nothing
        assert "document_id is missing or blank" in await assistant.error("read", document_id=nothing)


def condition(**changes):
    return {"conditions": [FILTER["conditions"][0] | changes]}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("question", [None, "", " \n", "x" * 8001, {"text": "pump"}, ["a", "b"]]),
        ("page", [-1, 1.5, "two", True, 10**30]),
        ("page_size", [-1, 101]),
        ("similarity_threshold", [-0.1, 1.1, "NaN", "inf"]),
        ("vector_similarity_weight", [2]),
        ("top_k", [-1, 2049]),
        ("keyword", ["maybe"]),
        ("format", ["xml"]),
        ("max_bytes", [999, 10**7]),
        ("neighbors", [-1, 6]),
        ("max_per_document", [-1]),
        ("extra_questions", [list("abcde"), ["x" * 8001]]),
        ("dataset_ids", [["a"] * 201, ["x" * 501], {"id": "a"}, [{"id": "a"}], [[[[[[[[["a"]]]]]]]]], True]),
        (
            "metadata_condition",
            [
                "year > 2021",
                '{"conditions": [',
                {"year": 2024},
                {"year": None},
                {"condition": FILTER["conditions"]},
                {"conditions": "year"},
                {"conditions": [{"key": "year", "op": ">", "value": 1}]},
                FILTER | {"logic": "xor"},
                {"conditions": FILTER["conditions"] * 21},
                condition(value=None),
                condition(value=""),
                condition(value={"a": 1}),
                condition(value="2024-02-30"),
                condition(value=[1, 2]),
                condition(comparison_operator="\ud800"),
                condition(name=""),
                condition(comparison_operator="like"),
            ],
        ),
    ],
)
async def test_a_bad_value_is_refused_by_name_before_any_request(backend, name, values):
    async with connect(backend) as assistant:
        for value in values:
            assert (await assistant.error(**{"question": "pump", name: value})).startswith(name), value
    assert backend.requests == []


@pytest.mark.parametrize(
    ("intended", "spellings"),
    [
        (
            "dataset_ids",
            [
                "dataset",
                "datasets",
                "dataset_id",
                "datasetIds",
                "dataset_name",
                "kb_ids",
                "ds_ids",
                "Dataset_IDs",
                "dateset",
            ],
        ),
        ("document_ids", ["document_id", "doc_ids", "documents", "file_name", "document_name", "docid", "docment"]),
        ("document_ids", ["docname", "include_documents", "source", "source_file"]),
        ("max_per_document", ["maxPerDocument", "max_chunks_per_document", "per_document"]),
        ("page", ["page_number"]),
        (
            "metadata_condition",
            ["metadata", "filter", "filters", "metadata_filter", "meta_data_filter", "where", "medatata"],
        ),
        ("question", ["query", "qestion"]),
        ("neighbors", ["neighbours"]),
        ("page_size", ["pageSize", "top_n", "num_documents"]),
        ("similarity_threshold", ["threshold"]),
    ],
)
async def test_a_misspelt_argument_is_refused_with_the_right_name(backend, intended, spellings):
    async with connect(backend) as assistant:
        for spelling in spellings:
            assert (await assistant.error(question="pump", **{spelling: "x"})).endswith(f"Use {intended}."), spelling
    assert backend.requests == []


async def test_any_other_argument_is_ignored_and_named(backend):
    async with connect(backend) as assistant:
        result = await assistant.search(reason="curious", include_documents=True, source_language="en")
    assert len(result["chunks"]) == 6
    assert notes(result) == "Ignored unknown arguments: “reason”, “include_documents”, “source_language”."


async def test_a_call_with_zero_for_every_number_uses_the_defaults(backend):
    async with connect(backend) as assistant:
        (tool,) = (await assistant.client.list_tools()).tools
        properties = tool.input_schema["properties"]
        zeros = {name: 0 for name, schema in properties.items() if schema["type"] in ("integer", "number")}
        plain, filled = await assistant.search(), await assistant.search(**zeros)
        chosen = await assistant.search(**zeros | {"page_size": 3})
    assert "vector_similarity_weight" in filled.pop("notes")[0]
    assert filled == plain
    assert "words alone" in " ".join(chosen["notes"])


@pytest.mark.parametrize("form", ["[{}, {}]", " [ {},{} , ] ", "[{}, '{}']", "[{}，{}]"])
@pytest.mark.parametrize("by", ["id", "name"])
async def test_datasets_and_documents_may_be_listed_in_brackets_without_quotes(backend, form, by):
    datasets = [backend.account.add(name) for name in ("First", "Second")]
    documents = [dataset.add(f"{dataset.name}.md", [f"pump {dataset.name}"]) for dataset in datasets]
    async with connect(backend) as assistant:
        for argument, items in (("dataset_ids", datasets), ("document_ids", documents)):
            first, second = (getattr(item, by) for item in items)
            for value in (form.format(first, second), [form.format(first, second)]):
                assert await assistant.files(**{argument: value}) == {"First.md", "Second.md"}
            assert await assistant.files(**{argument: f"[{first}]"}) == {"First.md"}


@pytest.mark.parametrize("argument", ["dataset_ids", "document_ids"])
@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("[draft]", {"[draft]"}),
        ("[a, b]", {"[a, b]"}),
        ("[2024]", {"[2024]"}),
        ("[b, a]", {"a", "b"}),
        ("[[draft], a]", {"[draft]", "a"}),
        ("[draft], [2024]", {"[draft]", "[2024]"}),
        ("[R&D, 2025]", {"R&D, 2025"}),
        ("[1.10, 2024]", {"1.10", "2024"}),
        ('["R&D, 2025", 2024, null]', {"R&D, 2025", "2024"}),
    ],
)
async def test_a_real_name_wins_over_a_list_in_brackets(backend, argument, value, expected):
    for name in ("[draft]", "draft", "[a, b]", "a", "b", "[2024]", "2024", "R&D, 2025", "1.10", "1.1"):
        backend.account.add(name).add(name, [f"pump in {name}"])
    async with connect(backend) as assistant:
        assert await assistant.files(**{argument: value}) == expected


async def test_a_list_in_brackets_may_be_longer_than_any_name(backend):
    names = [f"{number} {'x' * 100}" for number in range(6)]
    for name in names:
        backend.account.add(name).add(name, [f"pump {name}"])
    async with connect(backend) as assistant:
        assert await assistant.files(dataset_ids=f"[{', '.join(names)}]") == set(names)


async def test_a_list_in_brackets_is_refused_if_any_name_is_unknown_or_not_allowed(backend):
    backend.account.add("Secret").add("pay.md", ["pump pay"])
    async with connect(backend, datasets="Manuals") as assistant:
        assert "No dataset has the name or id “Secret”" in await assistant.error(
            question="pump", dataset_ids="[Manuals, Secret]"
        )
        assert "No document" in await assistant.error(question="pump", document_ids="[pump.md, pay.md]")
    assert backend.sent("/retrieval") == []


@pytest.mark.parametrize(
    ("argument", "value", "expected"),
    [
        ("cross_languages", "[German, French]", ["German", "French"]),
        ("extra_questions", "[valve, step 6,000]", ["valve", "step 6,000"]),
        ("extra_questions", "[Which valve, and why?, What step?]", ["Which valve, and why?", "What step?"]),
        ("extra_questions", "[draft] valve, step [v2]", ["[draft] valve, step [v2]"]),
        ("wordings", "[valve, tap, It is shut, then opened.]", ["valve", "tap", "It is shut, then opened."]),
    ],
)
async def test_texts_may_be_listed_in_brackets_without_quotes(backend, argument, value, expected):
    async def result_and_requests(given):
        backend.requests.clear()
        text = await assistant.text(question="pump", **{argument: given})
        return text, sorted(json.dumps(seen.body) for seen in backend.sent("/retrieval"))

    async with connect(backend) as assistant:
        assert await result_and_requests(value) == await result_and_requests(expected)
    assert getattr(SearchArguments.parse({"question": "pump", argument: value})[0], argument) == expected
