import asyncio
import json

import pytest

from tests.fake import faults
from tests.harness import connect, notes


@pytest.fixture
async def chat(ragflow):
    dataset = ragflow.account.add("Manuals")
    document = dataset.add("a.pdf", ["zero", "one", "two"], positions=lambda i: [[i + 5, 50, 500, 70, 90]])
    return ragflow.account.add_chat("Helper", [dataset], references=document.chunks)


async def test_markers_become_numbered_sources(ragflow, chat):
    chat.answer = "<think>Cite [ID:1]?</think>\nA [ID:2]. B ##0$$[ID: 2]. C [ID:9]. See x[0]."
    progress_messages = []

    async def listen(progress, total, message):
        progress_messages.append(message)

    async with connect(ragflow, tools="answer") as assistant:
        reply = await assistant.client.call_tool("ragflow_answer", {"question": "Why?"}, progress_callback=listen)
    result = json.loads(reply.content[0].text)
    assert result["answer"] == "A [1]. B [2][1]. C. See x[0]."
    assert [(source["number"], source["content"], source["page"]) for source in result["sources"]] == [
        (1, "two", 7),
        (2, "zero", 5),
    ]
    assert "does not exist" in notes(result)
    assert progress_messages
    posted = [seen.path.split("/")[3] for seen in ragflow.requests if seen.body]
    assert posted == (["openai", "chats_openai"] if ragflow.version == "0.21.1" else ["openai"])


async def test_a_bare_marker_is_unchanged_and_its_source_is_listed(ragflow, chat):
    chat.answer = "Set gpu_ids: [0] there [ID:2]. 乙[0]."
    async with connect(ragflow, tools="answer") as assistant:
        result = await assistant.call("answer", question="Why?")
    assert result["answer"] == "Set gpu_ids: [0] there [2]. 乙[0]."
    assert [(source["number"], source["content"]) for source in result["sources"]] == [(0, "zero"), (2, "two")]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Well **ERROR**: AUTH_ERROR - key sk-abcdefgh1234 is wrong", "key sk-*** is wrong"),
        ("<think>Hm", "empty"),
        ("Half of it\n**ERROR**: Connection error.", "Connection error"),
        ("<think>Let me see **ERROR**: AUTH_ERROR - bad key", "bad key"),
    ],
)
async def test_a_model_failure_inside_an_answer_is_an_error(ragflow, chat, answer, expected):
    chat.answer = answer
    async with connect(ragflow, tools="answer") as assistant:
        assert expected in await assistant.error("answer", question="Why?")


@pytest.mark.parametrize(
    "fault", [faults.drop, faults.reply(status=429), faults.reply("<html>", 502), faults.reply("<html>")]
)
async def test_an_answer_is_never_retried(ragflow, chat, fault):
    ragflow.faults.append(faults.on("/completions", fault))
    async with connect(ragflow, tools="answer") as assistant:
        await assistant.error("answer", question="Why?")
    assert len(ragflow.sent("/completions")) == 1


async def test_choosing_the_assistant(ragflow, chat):
    other = ragflow.account.add_chat("Other", [])
    async with connect(ragflow, tools="answer") as assistant:
        assert "“Helper”, “Other”" in await assistant.error("answer", question="Why?")
        assert "Nearest: “Helper”" in await assistant.error("answer", question="Why?", chat="helpr")
    async with connect(ragflow, tools="answer", chat="HELPER") as assistant:
        assert "cites nothing" in notes(await assistant.call("answer", question="Why?"))
        assert "no sources" in notes(await assistant.call("answer", question="Why?", chat=other.id))


@pytest.mark.parametrize("max_bytes", [1000, 2500, 8000])
async def test_a_long_answer_keeps_the_budget(backend, max_bytes):
    dataset = backend.account.datasets[0]
    chunks = dataset.add("长" * 200, [f"Source {number}. " * 200 for number in range(30)]).chunks
    text = "".join(f'"答案" [ID:{number}]' * 20 for number in range(31))
    backend.account.add_chat("长" * 200, [dataset], answer=text, references=chunks)
    async with connect(backend, tools="answer", max_bytes=max_bytes) as assistant:
        text = await assistant.text("answer", question="Why?", reason="x")
    assert len(text.encode()) <= max_bytes
    assert json.loads(text)["sources"][0]["id"] == chunks[0].id
    assert "answer is cut" in text


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("A [ID:2]. `[1]` m[0][1] [2024]", "A [1]. `[1]` m[0][1] [2024]"),
        ("Hm</think>Yes.<think>Sure?</think> Quite.", "Yes. Quite."),
        ("Close it with </think> when **ERROR** 42 shows.", "Close it with </think> when **ERROR** 42 shows."),
        ("<think>It ends with `</think>`.</think>Yes.", "Yes."),
        ("<think>use `x`</think>`x` it is", "`x` it is"),
        ("Yes. <think> secret </think> Quite [ID: 7].", "Yes. Quite."),
        ("答" * 2200, "答" * 2200),
    ],
    ids=["code", "reasoning", "lookalikes", "tag in reasoning", "code at the tag", "spaced tags", "long"],
)
async def test_reasoning_is_removed_and_the_rest_of_the_answer_is_kept(backend, answer, expected):
    dataset = backend.account.datasets[0]
    backend.account.add_chat("Helper", [dataset], answer=answer, references=dataset.chunks[:3])
    async with connect(backend, tools="answer") as assistant:
        assert (await assistant.call("answer", question="Why?"))["answer"] == expected


@pytest.mark.parametrize(
    "answer",
    [
        "The model ends its reasoning with `</think>` and then answers",
        'It writes "<think>", reasons, and writes "</think>".',
        "Is it </think>? Yes it is.",
        "The closing tag is </think>",
        "It ends with **</think>** and answers",
        "模型以「</think>」结束，以</think>结束",
        "~~~\nlookup [ID:1] [ID:7]\n~~~ or ```\n[ID:1]",
        "Open ticket [ID:12] first",
        "Levels:\n**ERROR**: it failed\n**INFO**: it worked",
        "Wrap it in <think> and </think> tags.",
        "```\n<think>a</think>\n```",
        "Open ticket [ID: 4711] first",
        "Open ticket [ID:4711] or [id: 12] first",
        "```\nlookup [ID:1] [ID:77] ##1$$\n```",
        "The log line is **ERROR**: disk full, so free some space.",
        "It prints `**ERROR**: AUTH_ERROR - bad key`.",
    ],
)
async def test_tags_markers_and_errors_that_an_answer_only_mentions_are_kept(backend, answer):
    dataset = backend.account.datasets[0]
    backend.account.add_chat("Helper", [dataset], answer=answer, references=dataset.chunks[:3])
    async with connect(backend, tools="answer") as assistant:
        result = await assistant.call("answer", question="Why?")
    assert result["answer"] == answer
    assert "does not exist" not in notes(result)


async def test_seconds_count_the_wait_for_the_assistant(backend):
    backend.account.add_chat("Helper", backend.account.datasets)
    backend.faults.append(faults.on("/completions", lambda request: asyncio.sleep(0.3)))
    async with connect(backend, tools="answer") as assistant:
        assert (await assistant.call("answer", question="Why?"))["seconds"] >= 0.3


async def test_a_source_has_its_documents_own_url(ragflow, chat):
    chat.references[0].document.metadata["url"] = "https://wiki.example/a"
    chat.answer = "A [ID:0]. B [ID:1]."
    async with connect(ragflow, tools="answer", web_url="https://rag.example") as assistant:
        result = await assistant.call("answer", question="Why?")
    assert [source["url"] for source in result["sources"]] == ["https://wiki.example/a"] * 2
    assert len(ragflow.sent("/documents")) == 1


@pytest.mark.parametrize("fault", [faults.reply(status=500), lambda request: asyncio.sleep(60)], ids=["fails", "hangs"])
async def test_the_answer_is_returned_even_if_the_url_lookup_fails(backend, fault):
    dataset = backend.account.datasets[0]
    backend.account.add_chat("Helper", [dataset], answer="A [ID:0].", references=dataset.chunks[:1])
    backend.faults.append(faults.on("/documents", fault))
    async with connect(backend, tools="answer", timeout=1) as assistant:
        result = await assistant.call("answer", question="Why?")
    assert (result["answer"], len(result["sources"])) == ("A [1].", 1)
    assert "may lack their url" in notes(result)
