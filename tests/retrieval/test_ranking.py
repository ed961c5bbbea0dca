"""How hits are ranked, and the notes that a search gives when nothing matches."""

import tracemalloc

import pytest

from connector import limits
from connector.retrieval import fetch
from tests.fake import faults
from tests.harness import connect, notes


def add_scored_dataset(backend, scores, name="Docs", model="minilm@Local"):
    """Add a dataset with one file for each text. The fake gives each text its score for every question."""
    if not hasattr(backend, "scores"):
        backend.scores = {}
        backend.account.datasets.clear()
    dataset = backend.account.add(name, model=model)
    for number, (text, score) in enumerate(scores.items()):
        backend.scores[dataset.add(f"{name}{number}.md", [text]).chunks[0]] = score

    def rank(body, chunks):
        hits = sorted(((chunk, backend.scores[chunk]) for chunk in chunks), key=lambda pair: -pair[1])
        return hits[: body["page_size"]], len(hits)

    backend.rank = rank
    return dataset


def on_topic(count, best=0.45):
    text = "The maximum content length of a request is checked by server number {}. It logs the size."
    return {text.format(number): best - number / 1000 for number in range(count)}


async def contents(assistant, question, **arguments):
    return [hit["content"] for hit in (await assistant.search(question, **arguments))["chunks"]]


@pytest.mark.parametrize("rerank_id", ["", "msmarco-rerank@Local"])
async def test_irrelevant_hits_from_a_second_model_are_not_on_page_1(backend, rerank_id):
    add_scored_dataset(backend, on_topic(12))
    add_scored_dataset(
        backend, {f"请假制度第{number}条。": 0.24 - number / 1000 for number in range(12)}, "中文", "multi@Local"
    )
    async with connect(backend) as assistant:
        result = await assistant.search("What limits the size of a request?", rerank_id=rerank_id)
        chinese = await assistant.search("请假制度", dataset_ids=["Docs", "中文"])
    assert [hit["dataset_name"] for hit in result["chunks"]] == ["Docs"] * 10
    assert chinese["chunks"][0]["dataset_name"] == "中文"


@pytest.mark.parametrize(
    ("question", "text", "look_alike"),
    [
        ("MAX_CONTENT_LENGTH", "Set `MAX_CONTENT_LENGTH`.", "Set APP_MAX_CONTENT_LENGTH or MAX_CONTENT_LENGTH_2."),
        ("What does --max-length do to a request?", "--max-length cuts.", "The max-length of a request."),
        ("Why is a request refused with E-217?", "e-217: too long.", "A request is refused with E-2170."),
        ("Where is maxLength checked?", "See maxLength.", "The max length is checked."),
        ('Why "content length is off"?', "Error: content\n*length* is off", "The length of content is off."),
        ("请求的MAX_SIZE是多少", "设置MAX_SIZE即可", "请求的 max size 是多少"),
    ],
)
async def test_exact_text_comes_first_however_low_it_scores(backend, question, text, look_alike):
    add_scored_dataset(backend, on_topic(32) | {look_alike: 0.3, text: 0.07, "Nothing of the kind.": 0.06})
    async with connect(backend) as assistant:
        found = await contents(assistant, question, page_size=50, max_bytes=50_000)
        first = (await assistant.search(question))["chunks"][0]
        over_threshold = await contents(assistant, question, similarity_threshold=0.1)
    assert (first["content"], first["similarity"]) == (text, 0.07)
    assert len(found) == 34
    assert text not in over_threshold


async def test_a_hit_past_the_usual_64_candidates_is_on_page_1(ragflow):
    if ragflow.version == "0.21.1":
        pytest.skip("0.21.1 cuts the window before sorting it.")
    texts = [f"seal interval {number}" for number in range(130)]
    document = ragflow.account.add("Manuals").add("a.md", texts)
    async with connect(ragflow) as assistant:
        best_of_126 = (await assistant.search("seal interval", format="full"))["chunks"]
        assert best_of_126[0]["id"] in await assistant.ids("seal interval")
    usual, _ = ragflow.rank({"question": "seal interval", "page_size": 64}, document.chunks)
    assert {hit["id"] for hit in best_of_126} - {chunk.id for chunk, _ in usual}


@pytest.mark.parametrize("format", ["json", "compact"])
@pytest.mark.parametrize("model", ["minilm@Local", "multi@Local"])
async def test_word_matches_do_not_hide_a_hit_in_another_language(backend, format, model):
    add_scored_dataset(backend, {text * 20: value for text, value in on_topic(30).items()})
    add_scored_dataset(backend, {"请求体最多十六兆字节。": 0.8}, "中文", model)
    async with connect(backend) as assistant:
        assert "十六兆" in await assistant.text(question="maximum content length of a request", format=format)


@pytest.mark.parametrize("keep", [{"format": "full"}, {"cross_languages": "German"}, {"rerank_id": "msmarco-rerank"}])
async def test_ragflows_order_is_kept_with_a_reranker_translation_or_the_full_format(backend, keep):
    add_scored_dataset(
        backend, {"Unrelated one.": 0.5, "The gasket is made of viton, and so is the spare gasket.": 0.47}
    )
    add_scored_dataset(backend, {"Unrelated two.": 0.49, "Unrelated three.": 0.48}, "Other", "multi@Local")
    async with connect(backend) as assistant:
        assert "gasket" in (await contents(assistant, "what is the gasket made of"))[0]
        kept = await assistant.search("what is the gasket made of", **keep)
    assert [hit["similarity"] for hit in kept["chunks"]] == [0.5, 0.49, 0.48, 0.47]


async def test_one_text_in_twelve_files_shows_once(backend):
    dataset = backend.account.add("Copies")
    names = {dataset.add(f"copy{number}.md", ["The turbine hums."]).name for number in range(12)}
    async with connect(backend) as assistant:
        (hit,) = (await assistant.search("turbine", extra_questions="hums"))["chunks"]
        texts = [await assistant.text(question="turbine", format=format) for format in ("markdown", "compact")]
        assert len(await assistant.ids("turbine", format="full", page_size=20)) == 12
    assert sorted([hit["document_keyword"], *hit["also_in"]]) == sorted(names)
    assert all(text.count("hums") == 1 and all(name in text for name in names) for text in texts)


@pytest.mark.parametrize(
    ("question", "absent"),
    [
        ("How do I limit the size of a request in Kerberos?", "Kerberos"),
        ("What does MAX_CONTENT_SIZE do?", "MAX_CONTENT_SIZE"),
        ("kerberos request", "kerberos"),
        ("如何在Kerberos中限制请求", "Kerberos"),
        ("Is there a cap on how big a request may grow?", None),
        ("What is the content length in Docs3?", None),
        ("What is request.size?", None),
        ("How often is a request limited?", None),
        ("Describe the size of a request", None),
        ("Was ist die Bedingung für request size?", None),
    ],
)
async def test_a_distinctive_term_that_no_hit_contains_is_reported(backend, question, absent):
    add_scored_dataset(backend, on_topic(10))
    add_scored_dataset(backend, {"Leave.": 0.3}, "Handbook")
    async with connect(backend) as assistant:
        note_text = notes(await assistant.search(question, dataset_ids="Docs"))
    if absent:
        assert note_text.startswith(f"None of the hits that RAGFlow returned contains “{absent}”. ")
        assert "Searched “Docs”. Not searched: “Handbook”. Try" in note_text
    else:
        assert note_text == ""


@pytest.mark.parametrize("question", ["What does E-217 mean?", "E-217 meaning", "KP-200 seal", "COVID19 leave"])
async def test_words_around_a_code_and_other_spellings_of_it_are_not_reported_absent(backend, question):
    add_scored_dataset(backend, {"E-217: the KP200 seal leaks. COVID-19 leave is paid.": 0.4})
    async with connect(backend) as assistant:
        assert notes(await assistant.search(question)) == ""


async def test_texts_that_differ_only_in_trailing_space_show_once(backend):
    add_scored_dataset(backend, {"The seal leaks.": 0.4, "The seal leaks.  ": 0.4})
    async with connect(backend) as assistant:
        (hit,) = (await assistant.search("seal"))["chunks"]
    assert len(hit["also_in"]) == 1


async def test_a_weak_search_names_only_the_datasets_that_are_allowed(backend):
    add_scored_dataset(backend, on_topic(3, best=0.25))
    add_scored_dataset(backend, {"Leave.": 0.3}, "Secret")
    async with connect(backend, datasets="Docs") as assistant:
        note_text = notes(await assistant.search("how to bake sourdough bread at home"))
    assert "No hit shares a word with the question. Searched “Docs”. Try" in note_text
    assert "Secret" not in note_text


async def test_the_threshold_is_applied_even_if_ragflow_ignores_it(backend):
    add_scored_dataset(backend, {"pump one": 0.8, "pump two": 0.44})
    async with connect(backend) as assistant:
        found = await contents(assistant, "pump", similarity_threshold=0.7, document_ids=["Docs0.md", "Docs1.md"])
    assert found == ["pump one"]


async def test_hits_under_the_threshold_do_not_cause_a_second_request(backend):
    add_scored_dataset(backend, on_topic(100, best=0.2055))
    async with connect(backend) as assistant:
        result = await assistant.search("request limits")
    assert (len(result["chunks"]), result["pagination"]["has_more"], len(backend.requests)) == (6, False, 2)


async def test_options_that_did_nothing_are_noted(ragflow):
    dataset = ragflow.account.add("Manuals")
    dataset.add("pump.md", ["pump"])
    async with connect(ragflow) as assistant:
        assert "use_kg added nothing" in notes(await assistant.search(use_kg=True))
        assert ragflow.sent("/retrieval")[-1].body["include_knowledge_compilation"] is True
        assert ("toc_enhance added" in notes(await assistant.search(toc_enhance=True))) == (ragflow.version == "1.0")
        assert "by words alone" in notes(await assistant.search(vector_similarity_weight=0))
        compiled = {"id": "c", "content": "pump page", "document_id": dataset.id, "compile_kwd": "wiki"}
        ragflow.extra_hits = [compiled | {"similarity": 0.9}]
        assert notes(await assistant.search(use_kg=True)) == ""


async def test_a_filter_gives_hits_their_metadata_and_marks_a_disabled_document(ragflow):
    dataset = ragflow.account.add("Manuals")
    dataset.add("on.md", ["pump on"], {"year": 2024})
    dataset.add("off.md", ["pump off"], {"year": 2024}).enabled = False
    condition = {"conditions": [{"name": "year", "comparison_operator": "=", "value": 2024}]}
    async with connect(ragflow) as assistant:
        result = await assistant.search(metadata_condition=condition)
    assert [hit["metadata"] for hit in result["chunks"]] == [{"year": 2024}] * 2
    assert notes(result) == "Disabled in RAGFlow, which still returns their text: “off.md”."


async def test_a_reply_that_is_too_large_is_requested_again_with_fewer_hits(backend, monkeypatch):
    monkeypatch.setattr(limits, "HITS_BYTES", limits.MIB)
    add_scored_dataset(backend, {f"pump {number} " + "x" * 50_000: 0.5 for number in range(20)})
    async with connect(backend) as assistant:
        result = await assistant.search()
        add_scored_dataset(backend, {f"pump {number} " + "x" * 400_000: 0.9 for number in range(2)}, "Huge")
        assert "smaller chunks" in await assistant.error(question="pump", dataset_ids="Huge")
    assert len(result["chunks"]) == 8
    assert "fewer hits were fetched" in notes(result)


async def test_a_server_that_refuses_126_candidates_is_asked_for_64(backend):
    refusal = faults.reply({"code": 102, "message": "rerank_candidates_count is too large"})
    backend.faults.append(faults.on("/retrieval", refusal, when=lambda seen: seen.body["rerank_candidates_count"] > 64))
    async with connect(backend) as assistant:
        assert len(await assistant.ids()) == 6


async def test_the_replies_of_one_search_share_a_byte_limit(backend, monkeypatch):
    """The limit is cut to a tenth. Without it, 4 models, 5 questions and chunks of 10 KB give 25 MB of replies."""
    monkeypatch.setattr(fetch, "_BYTES_PER_SEARCH", fetch._BYTES_PER_SEARCH // 10)
    monkeypatch.setattr(fetch, "_MIN_BYTES_PER_REPLY", 1)
    for model in "abcd":
        add_scored_dataset(
            backend, {f"{model}{number} " + "pump " * 2000: 0.5 for number in range(63)}, model, f"{model}@Local"
        )
    async with connect(backend) as assistant:
        await assistant.search(dataset_ids="a", page_size=1)
        memory_used = []
        original_fetch = fetch.Fetcher.fetch

        async def measured(*arguments, **named):
            tracemalloc.start()
            fetched = await original_fetch(*arguments, **named)
            # The fake RAGFlow runs in this process, and keeps the last reply of each connection.
            without_backend = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(False, "*aiohttp*web_*")])
            memory_used.append(sum(trace.size for trace in without_backend.traces))
            tracemalloc.stop()
            return fetched

        monkeypatch.setattr(fetch.Fetcher, "fetch", measured)
        assert (
            len(await assistant.ids(extra_questions=["one pump", "two pump", "red pump", "old pump"], page_size=5)) == 5
        )
    assert max(memory_used) < fetch._BYTES_PER_SEARCH


async def test_the_default_threshold_keeps_a_hit_with_all_the_words(backend):
    add_scored_dataset(
        backend, {"Replace the shaft seal yearly.": 0.18, "The shaft is steel.": 0.17, "Grease it.": 0.1}
    )
    async with connect(backend) as assistant:
        result = await assistant.search("shaft seal")
        strict = await assistant.search("shaft seal", similarity_threshold=0.2)
    assert ([hit["content"] for hit in result["chunks"]], notes(result)) == (["Replace the shaft seal yearly."], "")
    assert strict["chunks"] == []


async def test_if_no_hit_passes_the_default_threshold_the_best_three_are_called_weak(backend):
    add_scored_dataset(backend, on_topic(70, best=0.15))
    async with connect(backend) as assistant:
        result = await assistant.search("how large may a request grow")
        strict = await assistant.search("how large may a request grow", similarity_threshold=0.2)
    assert (len(result["chunks"]), result["pagination"]["has_more"]) == (3, False)
    assert "These hits are weak" in notes(result)
    assert strict["chunks"] == []


async def test_a_name_that_a_long_question_mentions_in_passing_gets_no_note(backend):
    add_scored_dataset(backend, on_topic(5))
    question = "Can I send a larger request at Easter if I am visiting family in China?"
    async with connect(backend) as assistant:
        assert notes(await assistant.search(question)) == ""
        assert "“E-217”" in notes(await assistant.search(f"{question} We see E-217."))


async def test_in_compact_the_absent_term_comes_first(backend):
    add_scored_dataset(backend, on_topic(5))
    async with connect(backend) as assistant:
        text = await assistant.text(question="request E-217", format="compact")
    assert text.startswith("Note: None of the hits that RAGFlow returned contains “E-217”.\n")


async def test_a_question_that_names_a_document_gets_that_document(backend):
    clause = "The recipient must return all copies within {} days."
    dataset = add_scored_dataset(backend, {clause.format(days): 0.5 - days / 1000 for days in range(10, 40)})
    for document, name in zip(dataset.documents[-2:], ["AcmeNDA2024.pdf", "globex-nda.pdf"], strict=True):
        document.name = name
    async with connect(backend) as assistant:
        for company, days in ("Acme", 38), ("Globex", 39):
            assert (await contents(assistant, f"When must copies be returned to {company}?"))[0] == clause.format(days)


async def test_a_clear_leader_stays_above_a_table_that_mentions_the_words(backend):
    section = "## Shaft seal\nReplace the shaft seal every 6,000 hours, or when the drip tray fills."
    table = (
        "| Code | What to do |\n|---|---|\n| F2 | Wait. |\n| F3 | Water in the seal chamber: replace the shaft seal. |"
    )
    add_scored_dataset(backend, {section: 1.0, table: 0.82, "Keep two seal kits in the store.": 0.24})
    async with connect(backend) as assistant:
        assert (await contents(assistant, "How often is the shaft seal replaced?"))[0] == section
