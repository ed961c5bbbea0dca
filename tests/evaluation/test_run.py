"""The eval command, in this process, against the fake RAGFlow."""

import asyncio
import json

import pytest

from connector import flags, settings
from connector.cli import evaluate
from connector.evaluation.judge import shows
from connector.ragflow import Connector
from tests.fake import KEY, faults
from tests.harness import ROOT, connect, variables

HEADER = "question,document,answer,dataset\n"
FILLER = "The crew keeps a record of every visit to the site, and files that record in the office. "


@pytest.fixture
def run_eval(tmp_path, capsys):
    """A function that runs the command on these rows. It returns whether the run passed, and the report."""

    async def run_eval(backend, rows, *options, as_json=True, **more):
        (path := tmp_path / "questions.csv").write_text(HEADER + "\n".join(rows), "utf-8")
        parsed = flags.parse(["eval", str(path), *options, *["--json"] * as_json])
        connector = Connector(settings.load({}, variables(backend, **more), ROOT / "tests"))
        try:
            passed = await evaluate.run(connector, parsed.evaluation)
        finally:
            await connector.close()
        out = capsys.readouterr().out
        return passed, json.loads(out) if as_json else out

    return run_eval


def add_manuals(backend):
    """Add documents with which each row of ONE_OF_EACH has a different outcome."""
    manuals = backend.account.add("Manuals")
    manuals.add("guides/valve.md", ["Calibrate the valve once a year."])
    manuals.add("notes.md", [f"Pump seal note {number}." for number in range(15)])
    manuals.add("old.md", ["A seal costs nine euros."])
    manuals.add("long.md", [f"Motor noise.\n\n{(FILLER * 5 + chr(10) * 2) * 24}The fan is painted blue."])


ONE_OF_EACH = [
    "calibrate valve,valve.md,once a year,",
    "calibrate valve,valv.md,,",
    "yearly adjustment,guides/valve.md,,",
    "pump seal note,,nine euros,",
    "motor noise,long.md,painted blue,Manuals",
]


def causes(report):
    return {miss["row"]: miss["cause"] for miss in report["misses"]}


async def test_each_miss_gets_its_cause_and_only_reads_are_sent(ragflow, run_eval):
    add_manuals(ragflow)
    passed, report = await run_eval(ragflow, ONE_OF_EACH)
    assert (passed, report["questions"], report["found"], report["percent"], report["errors"]) == (True, 5, 1, 20, [])
    assert causes(report) == {3: "no such document", 4: "RAGFlow did not return it", 5: "ranked too low", 6: "cut"}
    assert "Nearest: “guides/valve.md”" in report["misses"][0]["detail"]
    assert report["misses"][2]["detail"] == "The answer is in hit 16, and the first page has 10 hits."
    assert {seen.path for seen in ragflow.requests if seen.method != "GET"} == {"/api/v1/retrieval"}
    chat_options = {"keyword", "cross_languages", "use_kg", "toc_enhance"}
    assert not any(chat_options & set(seen.body) for seen in ragflow.requests)


async def test_the_text_report_groups_the_misses_and_gives_each_cause_a_next_step(backend, run_eval):
    backend.account.datasets.clear()
    add_manuals(backend)
    _, text = await run_eval(backend, [*ONE_OF_EACH, "valve\x1b[2J,,a year,Nowhere"], "--compare", as_json=False)
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert lines[0] == "6 questions, 6 at a time, in the format json. The figures leave out 1 that failed."
    assert lines[3].startswith("8,000 bytes 1 of 5 (20%) 2 of 5 (40%)")
    assert lines[4].startswith("16,000 bytes 2 of 5 (40%) 3 of 5 (60%)")
    assert text.count("Next step: ") == 4
    assert "  Row 6: “motor noise”\n    The answer is in hit 1, but did not fit in the result.\n" in text
    assert "did not fit in the result.\n    Found with 16,000 bytes." in text
    assert "Error in row 7\n  No dataset has the name or id “Nowhere”." in text


@pytest.mark.parametrize("format", ["json", "compact", "markdown", "full"])
async def test_a_question_is_found_exactly_when_the_tool_shows_its_answer(backend, run_eval, format):
    answers = [f"code word {number}" for number in range(14)]
    texts = [f"Gasket type {number}. {FILLER * 3}The {answer} applies." for number, answer in enumerate(answers)]
    backend.account.add("Gaskets").add("gaskets.md", texts)
    _, report = await run_eval(backend, [f"gasket,,{answer}," for answer in answers], format=format, max_bytes=4000)
    async with connect(backend, format=format, max_bytes=4000) as assistant:
        result = await assistant.text(question="gasket")
    missed = [row for row, answer in enumerate(answers, 2) if not shows([result], [answer])]
    assert 0 < len(missed) < len(answers)
    assert list(causes(report)) == missed


async def test_a_hit_that_compact_leaves_out_is_cut_and_a_copy_counts_as_shown(backend, run_eval):
    gaskets = backend.account.add("Gaskets")
    for number in range(8):
        gaskets.add(f"{number}.md", [f"Gasket type {number}. {FILLER * 6}"])
    gaskets.add("copy.md", ["pump and valve"])
    rows = [*(f"gasket,{number}.md,," for number in range(8)), "valve,copy.md,,", "valve,valve.md,,"]
    _, report = await run_eval(backend, rows, format="compact", max_bytes=2000)
    async with connect(backend, format="compact", max_bytes=2000) as assistant:
        result = await assistant.text(question="gasket")
    left_out = [number for number in range(8) if f"“{number}.md”" not in result]
    assert left_out
    assert causes(report) == {number + 2: "cut" for number in left_out}


async def test_a_hit_below_the_threshold_is_ranked_too_low(backend, run_eval):
    weak = backend.account.datasets[0].add("weak.md", ["Nothing related."]).chunks[0]
    ranked = backend.rank
    backend.rank = lambda body, chunks: ([*ranked(body, chunks)[0], (weak, 0.1)], 2)
    _, report = await run_eval(backend, ["valve,weak.md,,"])
    assert causes(report) == {2: "ranked too low"}
    assert "below the similarity threshold of 0.2" in report["misses"][0]["detail"]


async def test_the_detail_says_why_ragflow_may_not_have_returned_the_answer(backend, run_eval):
    manuals = backend.account.datasets[0]
    manuals.add("scan.pdf").state = "UNSTART"
    manuals.add("off.md", ["zebra"]).enabled = False
    _, report = await run_eval(backend, ["valve,scan.pdf,,", "valve,off.md,,", "valve,valve.md,twice a year,"])
    assert [miss["detail"] for miss in report["misses"]] == [
        "“scan.pdf” has no chunks (state: waiting) in RAGFlow.",
        "“off.md” is disabled in RAGFlow.",
        "RAGFlow returned 1 hit. The document is among them, but the answer's text is not.",
    ]


async def test_the_baseline_is_the_start_of_a_default_request(backend, run_eval):
    text = f"{(FILLER * 5 + chr(10) * 2) * 24}Drain the tank in winter."
    backend.account.add("Tanks", model="other@Local").add("tank.md", [text])
    _, report = await run_eval(backend, ["drain tank winter,,in winter,", "drain tank winter,tank.md,,"])
    assert (report["found"], report["baseline_found"], report["baseline_percent"]) == (2, 1, 50)
    default_requests = [seen.body for seen in backend.sent("/retrieval") if seen.body["page_size"] == 30]
    assert [body["similarity_threshold"] for body in default_requests] == [0.2] * 4  # Two questions, two models.


async def test_the_baseline_counts_whole_rows_in_order_of_similarity_across_models(backend, run_eval):
    backend.account.datasets.clear()
    backend.account.add("First", model="a@Local").add("weak.md", [f"tank {number}" for number in range(20)])
    backend.account.add("Second", model="b@Local").add("best.md", ["drain tank"])
    rows = ["drain tank,best.md,,", *(f"drain tank,,tank {number}," for number in range(20))]
    _, report = await run_eval(backend, rows[:1], max_bytes=1000)
    assert report["baseline_found"] == 1
    _, report = await run_eval(backend, rows, max_bytes=1000)
    assert 1 < report["baseline_found"] < 6  # The texts alone would all fit.
    assert report["concurrency"] == 5  # Each search takes two of the ten connections.


async def test_the_advice_suits_the_settings(backend, run_eval):
    backend.account.datasets.clear()
    add_manuals(backend)
    _, plain = await run_eval(backend, ONE_OF_EACH)
    _, tuned = await run_eval(backend, ONE_OF_EACH, rerank_id="msmarco-rerank", format="compact")
    for advice in ("set RAGFLOW_RERANK_ID", "RAGFLOW_FORMAT=compact"):
        assert (advice in str(plain), advice in str(tuned)) == (True, False)
    assert set(causes(plain).values()) == set(causes(tuned).values())


async def test_the_detail_names_what_is_missing_and_where_it_was_sought(backend, run_eval):
    backend.account.datasets.clear()
    add_manuals(backend)
    backend.account.add("Empty")
    backend.account.add("Shop").add("prices.md", ["A valve costs ten euros."])
    rows = ["pump seal note,old.md,pump seal note,Manuals", "valve,,a year,Empty", "valve,old.md,,Shop"]
    _, report = await run_eval(backend, rows)
    details = [miss["detail"] for miss in report["misses"]]
    assert details[0].startswith("The document is in hit 16")
    assert details[1].startswith("Nothing was searched: no chunks are parsed yet in “Empty”")
    assert details[2].startswith("In the dataset “Shop”: No document has")


async def test_the_report_masks_the_key(backend, run_eval):
    _, report = await run_eval(backend, [f"valve {KEY},{KEY},,", f"valve {KEY},,a year,{KEY}"])
    assert str(report).count("[masked]") == 4
    assert KEY not in str(report)


async def test_compare_adds_the_larger_budget_and_no_reranker_with_one_more_search(backend, run_eval):
    _, report = await run_eval(backend, ["valve,valve.md,,"], "--compare", rerank_id="msmarco-rerank")
    reranker = "msmarco-rerank@lab@Local"
    rows = [(row["max_bytes"], row["rerank_id"], row["found"]) for row in report["comparison"]]
    assert rows == [(8000, reranker, 1), (16000, reranker, 1), (8000, "", 1)]
    assert [seen.body.get("rerank_id") for seen in backend.sent("/retrieval")] == [reranker, reranker, None, None]


@pytest.mark.parametrize(
    "fault",
    [
        lambda: faults.on("/retrieval", faults.reply(status=500), when=lambda seen: seen.body["question"] == "pump"),
        lambda: faults.on(
            "/retrieval",
            faults.reply({"code": 100, "message": "failed"}),
            when=lambda seen: (seen.body["question"], seen.body["page_size"]) == ("pump", 30),
        ),
        lambda: faults.on("/documents", faults.reply({"code": 102, "message": "You don't own the dataset."})),
    ],
    ids=["search", "baseline", "document list"],
)
async def test_a_failed_request_is_an_error_and_not_a_miss(backend, run_eval, fault):
    backend.faults.append(fault())
    passed, report = await run_eval(backend, ["valve,,and valve,", "pump,pump.md,,"])
    assert (passed, report["found"], report["percent"], report["misses"]) == (False, 1, 100, [])
    assert [error["row"] for error in report["errors"]] == [3]


async def test_a_search_that_the_tool_would_finish_without_a_dataset_is_an_error(backend, run_eval):
    other = backend.account.add("Other", model="other@Local")
    other.add("other.md", ["valve"])
    only_the_search = lambda seen: seen.body["dataset_ids"] == [other.id] and seen.body["page_size"] != 30  # noqa: E731
    backend.faults.append(faults.on("/retrieval", faults.reply(status=500), when=only_the_search))
    passed, report = await run_eval(backend, ["valve,other.md,,"])
    assert (passed, report["misses"]) == (False, [])
    assert "hits from “Other” are missing" in report["errors"][0]["error"]


async def test_a_broken_reranker_is_an_error_without_a_fallback(backend, run_eval):
    passed, report = await run_eval(backend, ["valve,valve.md,,"], rerank_id="gone@Local")
    assert (passed, len(report["errors"]), report["percent"]) == (False, 1, None)
    assert [seen.body.get("rerank_id") for seen in backend.sent("/retrieval")] == ["gone@Local"]


async def test_a_rejected_key_fails_every_question_after_one_request(backend, run_eval):
    passed, text = await run_eval(backend, ["valve,valve.md,,"] * 12, as_json=False, api_key="wrong")
    assert not passed
    assert text.startswith("12 questions failed, so there are no figures.\n\nError\n  RAGFlow")
    assert len(backend.requests) == 1


async def test_nothing_outside_the_allow_list_is_searched_or_named(backend, run_eval):
    private = backend.account.add("Payroll")
    private.add("salaries.md", ["valve bonus"])
    rows = ["valve,salaries,,", "valve,,valve bonus,", "valve,,valve bonus,Payrol"]
    _, report = await run_eval(backend, rows, datasets="Manuals")
    assert causes(report) == {2: "no such document", 3: "RAGFlow did not return it"}
    assert [error["row"] for error in report["errors"]] == [4]
    assert "Payroll" not in str(report)
    assert "salaries.md" not in str(report)
    assert private.id not in str(backend.requests)


@pytest.mark.parametrize(("minimum", "expected"), [("0", True), ("66.6", True), ("66.7", False), ("100%", False)])
async def test_min_compares_the_exact_share(backend, run_eval, minimum, expected):
    passed, _ = await run_eval(backend, ["valve,valve.md,,"] * 2 + ["valve,pump.md,,"], "--min", minimum)
    assert passed == expected


async def test_questions_run_concurrently_within_the_connection_limit(backend, run_eval):
    in_flight, counts = 0, []

    async def count_requests(request):
        nonlocal in_flight
        counts.append(in_flight := in_flight + 1)
        await asyncio.sleep(0.02)
        in_flight -= 1

    backend.faults.append(faults.on("/retrieval", count_requests))
    _, report = await run_eval(backend, ["valve,valve.md,,"] * 20, max_connections=5)
    assert report["found"] == 20
    assert 1 < max(counts) <= report["concurrency"] == 4
    assert len(backend.requests) == 2 * 20 + 3  # Two requests for the datasets, and one for the documents.
