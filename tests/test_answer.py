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
    heard = []

    async def listen(progress, total, message):
        heard.append(message)

    async with connect(ragflow, tools="answer") as assistant:
        reply = await assistant.client.call_tool("ragflow_answer", {"question": "Why?"}, progress_callback=listen)
    result = json.loads(reply.content[0].text)
    assert result["answer"] == "A [1]. B [2][1]. C. See x[0]."
    assert [(source["number"], source["content"], source["page"]) for source in result["sources"]] == [
        (1, "two", 7),
        (2, "zero", 5),
    ]
    assert "does not exist" in notes(result)
    assert result["seconds"] >= 0
    assert heard
    posted = [seen.path.split("/")[3] for seen in ragflow.requests if seen.body]
    assert posted == (["openai", "chats_openai"] if ragflow.version == "0.21.1" else ["openai"])


async def test_a_bare_marker_stays_as_it_is_and_finds_its_source(ragflow, chat):
    chat.answer = "Set gpu_ids: [0] there [ID:2]. 乙[0]."
    async with connect(ragflow, tools="answer") as assistant:
        result = await assistant.call("answer", question="Why?")
    assert result["answer"] == "Set gpu_ids: [0] there [2]. 乙[0]."
    assert [(source["number"], source["content"]) for source in result["sources"]] == [(0, "zero"), (2, "two")]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [("Well **ERROR**: AUTH_ERROR - key sk-abcdefgh1234 is wrong", "key sk-*** is wrong"), ("<think>Hm", "empty")],
)
async def test_a_model_failure_inside_an_answer_is_an_error(ragflow, chat, answer, expected):
    chat.answer = answer
    async with connect(ragflow, tools="answer") as assistant:
        assert expected in await assistant.error("answer", question="Why?")


@pytest.mark.parametrize(
    "act", [faults.drop, faults.reply(status=429), faults.reply("<html>", 502), faults.reply("<html>")]
)
async def test_an_answer_is_never_retried(ragflow, chat, act):
    ragflow.faults.append(faults.on("/completions", act))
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
        ("答" * 2200, "答" * 2200),
    ],
    ids=["code", "reasoning", "lookalikes", "long"],
)
async def test_the_answers_text(backend, answer, expected):
    dataset = backend.account.datasets[0]
    backend.account.add_chat("Helper", [dataset], answer=answer, references=dataset.chunks[:3])
    async with connect(backend, tools="answer") as assistant:
        assert (await assistant.call("answer", question="Why?"))["answer"] == expected
