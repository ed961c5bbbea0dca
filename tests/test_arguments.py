import json

import pytest

from tests.harness import connect, notes

FILTER = {"logic": "and", "conditions": [{"name": "year", "comparison_operator": ">", "value": "2021"}]}
NOTHING = (None, "", " ", "null", "NULL", ["null"], [None], [""], [], "[]", '["null"]', "[None]")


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
        ("metadata_condition", None, [{}, "{}", {"conditions": []}, {"logic": "and", "conditions": None}, *NOTHING]),
        *((name, None, NOTHING) for name in ("dataset_ids", "document_ids", "rerank_id", "page", "keyword", "format")),
    ],
)
async def test_loose_forms_give_the_clean_result(backend, name, clean, loose_forms):
    async with connect(backend) as assistant:
        expected = await assistant.text(**{"question": "pump"} | ({} if clean is None else {name: clean}))
        sent = backend.sent("/retrieval")[-1].body
        for form in loose_forms:
            backend.requests.clear()
            assert await assistant.text(**{"question": "pump", name: form}) == expected, form
            assert sent in [seen.body for seen in backend.requests], form


async def test_a_name_may_look_like_a_list_or_a_number(backend):
    backend.account.add("2024").add("[draft] plan [v2]", ["pump"])
    async with connect(backend) as assistant:
        assert await assistant.files(dataset_ids=2024, document_ids="[draft] plan [v2]") == {"[draft] plan [v2]"}


def condition(**changes):
    return {"conditions": [FILTER["conditions"][0] | changes]}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("question", [None, "", " \n", "x" * 8001, {"text": "pump"}, ["a", "b"]]),
        ("page", [0, -1, 1.5, "two", True, 10**30]),
        ("page_size", [0, 101]),
        ("similarity_threshold", [-0.1, 1.1, "NaN", "inf"]),
        ("vector_similarity_weight", [2]),
        ("top_k", [0, 2049]),
        ("keyword", ["maybe"]),
        ("format", ["xml"]),
        ("max_bytes", [999, 10**7]),
        ("neighbors", [-1, 6]),
        ("max_per_document", [0]),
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
    ("meant", "spellings"),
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
async def test_a_misspelt_argument_is_refused_with_the_right_name(backend, meant, spellings):
    async with connect(backend) as assistant:
        for spelling in spellings:
            assert (await assistant.error(question="pump", **{spelling: "x"})).endswith(f"Use {meant}."), spelling
    assert backend.requests == []


async def test_any_other_argument_is_ignored_and_named(backend):
    async with connect(backend) as assistant:
        result = await assistant.search(reason="curious", include_documents=True, source_language="en")
    assert len(result["chunks"]) == 6
    assert notes(result) == "Ignored unknown arguments: “reason”, “include_documents”, “source_language”."
