"""The `search` and `doctor` commands, run as real processes."""

import textwrap

import pytest

from connector import flags
from tests.fake import KEY
from tests.harness import free_port, run, variables

AWS_KEY = "AKIA" + "IOSFODNN7EXAMPLE"  # In two parts, so that secret scanners do not flag this file.


def statuses(out):
    """Summarise the output of `doctor` as "check:status" pairs."""
    return " ".join(f"{check}:{status}" for status, check, *_ in map(str.split, out.splitlines()))


async def test_search_prints_hits_and_no_control_characters(backend):
    backend.account.add("Odd").add("odd\x1b[2J.md", ["turbine \x1b]0;title\x07 水泵", "turbine two"])
    status, out, _ = await run(
        "search", "turbine", "title", "--dataset", "odd", "--page-size=1", env=variables(backend)
    )
    assert status == 0
    assert out.startswith("1. odd [2J.md (Odd, 0.")
    assert out.endswith(")\n   turbine ]0;title 水泵\n\nFor more hits, add --page 2.\n")


async def test_search_prints_code_as_it_is(backend):
    code = "def turbine():\n    if fast:  # two spaces\n\n\t\treturn " + " + ".join(["speed"] * 30)
    backend.account.add("Code").add("turbine.py", [code])
    _, out, _ = await run("search", "turbine", env=variables(backend))
    assert textwrap.indent(code, "   ") in out


async def test_a_star_shows_the_datasets_their_documents_and_a_text(backend):
    async def browse(*flags):
        status, out, _ = await run("search", "*", *flags, env=variables(backend))
        assert status == 0
        return out.splitlines()

    datasets = await browse()
    assert datasets[0].startswith("Manuals (2 documents)")
    assert datasets[-1] == "For a dataset's documents, add --dataset NAME."
    assert sorted((await browse("--dataset=Manuals"))[:2]) == ["pump.md (Manuals, done)", "valve.md (Manuals, done)"]
    assert await browse("--document=pump.md", "--page-size=2", "--page=2") == [
        *("   pump step 2", "", "   pump step 3", ""),
        "For more, add --page 3.",
    ]


async def test_search_prints_a_url_once(backend):
    backend.account.add("Wiki").add("turbine.md", ["turbine"], {"url": "https://wiki.example/turbine"})
    _, out, _ = await run("search", "turbine", env=variables(backend))
    assert out.startswith("1. turbine.md (Wiki, ")
    assert out.count("https://wiki.example/turbine") == 1


@pytest.mark.parametrize(
    "arguments",
    [
        ["search", "turbine"],
        ["search", "*"],
        ["search", "*", "--dataset=Cloud"],
        ["search", "*", f"--document={AWS_KEY}.md"],
        ["search", "turbine", f"--document={AWS_KEY}.txt"],
        ["doctor"],
    ],
    ids=["hits", "datasets", "documents", "text", "error", "doctor"],
)
async def test_the_commands_mask_everything_that_they_print(backend, arguments):
    metadata = {"url": f"https://wiki.example/?id={AWS_KEY}"}
    backend.account.add("Cloud").add(f"{AWS_KEY}.md", [f"# {AWS_KEY}\nturbine {AWS_KEY} {KEY}"], metadata)
    backend.account.datasets.reverse()  # `doctor` quotes a chunk of the first dataset.
    backend.account.add(f"Copy of {AWS_KEY}")
    _, out, err = await run(*arguments, env=variables(backend, mask_secrets=True))
    assert "[masked]" in out + err
    assert AWS_KEY not in out + err
    assert KEY not in out + err


async def test_a_failed_search_is_one_line_on_stderr(backend):
    assert await run("search", "pump", "--dataset=Manual", env=variables(backend)) == (
        1,
        "",
        "ragflow-mcp: No dataset has the name or id “Manual”. Nearest: “Manuals”.\n",
    )


async def test_doctor_on_a_healthy_ragflow(ragflow):
    ragflow.account.add("Manuals").add("pump.md", ["pump"])
    status, out, _ = await run("doctor", env=variables(ragflow, rerank_id="msmarco-rerank@Local"))
    assert (status, statuses(out)) == (0, "settings:ok reach:ok key:ok version:ok datasets:ok search:ok reranker:ok")
    assert "“minilm@Local” embeds “Manuals”" in out
    assert "found 1 hit" in out
    assert KEY not in out


@pytest.mark.parametrize(
    ("more", "check", "fix"),
    [
        ({"timeout": "soon"}, "settings", "RAGFLOW_TIMEOUT"),
        ({"MCP_MODE": "http", "MCP_AUTH": "token", "api_key": ""}, "settings", "MCP_AUTH_TOKEN"),
        ({"base_url": f"127.0.0.1:{free_port()}"}, "reach", "RAGFLOW_BASE_URL"),
        ({"api_key": ""}, "key", "RAGFLOW_API_KEY is not set"),
        ({"api_key": "wrong-key"}, "key", "rejected"),
        ({"datasets": "Manuals,Gone"}, "datasets", "“Gone”"),
        ({"datasets": "Manuals", "rerank_id": "gone@Local"}, "reranker", "msmarco-rerank@lab@Local"),
        ({"datasets": "Manuals", "tools": "answer", "chat": "Gone"}, "chat", "“Gone”"),
        ({}, "search", "“Broken”"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_doctor_names_the_fix(backend, more, check, fix):
    backend.account.add("Broken", model="broken").add("a.md", ["pump"])
    backend.account.broken_models.add("broken")
    status, out, _ = await run("doctor", env=variables(backend, **more))
    (failure,) = (line for line in out.splitlines() if line.startswith("FAIL"))
    assert status != 0
    assert failure.split()[1] == check
    assert fix in failure


async def test_doctor_fails_an_index_that_finds_nothing(backend):
    backend.rank = lambda body, chunks: ([], 0)
    status, out, _ = await run("doctor", env=variables(backend))
    assert (status, statuses(out).split()[-2:]) == (1, ["search:FAIL", "reranker:skip"])


async def test_doctor_needs_no_key_in_passthrough_mode(backend):
    status, out, _ = await run("doctor", env=variables(backend, api_key="", MCP_MODE="http"))
    assert (status, statuses(out)) == (0, "settings:ok key:skip reach:ok")


@pytest.mark.parametrize(
    ("line", "question", "demo"),
    [
        ("search --demo shaft seal", "shaft seal", ""),
        ("search --page 1 --demo shaft seal", "shaft seal", ""),
        ("--demo search shaft seal", "shaft seal", ""),
        ("search --demo TCP/IP", "TCP/IP", ""),
        ("search --demo kW/h", "kW/h", ""),
        ("--demo .env search", ".env", ""),
        ("search shaft seal --demo", "shaft seal", ""),
        ("search --demo ./gone shaft seal", "shaft seal", "./gone"),
        ("search shaft seal --demo gone", "shaft seal", "gone"),
    ],
)
def test_a_bare_demo_flag_does_not_take_a_word_of_the_question(line, question, demo):
    given = flags.parse(line.split())
    assert (given.command, given.search["question"], given.demo) == ("search", question, demo)
