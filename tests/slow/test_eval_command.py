"""The eval command as a process: the demo, the exit status and the progress bar."""

import json
import os
import re
import subprocess
import sys

import pytest

from tests.fake import faults
from tests.harness import COMMAND, ROOT, environment, run, variables
from tests.project.test_docs import code_block


async def test_the_demo_prints_the_report_that_the_guide_shows():
    status, out, err = await run("eval", "--demo")
    assert status == 0
    assert re.sub(r"\d+ ms", "", out) == re.sub(r"\d+ ms", "", code_block("docs/eval.md", "text"))
    assert err == "\nDemo backend: this is keyword search over local files, not RAGFlow.\n"


async def test_the_demo_finds_its_chinese_file_name_in_an_ascii_locale():
    _, out, _ = await run("eval", "--demo", "--json", env={"LC_ALL": "C", "PYTHONUTF8": "0"})
    assert json.loads(out)["found"] == 10


async def test_the_demo_takes_a_file_and_json_stays_valid_below_the_minimum(tmp_path):
    (path := tmp_path / "questions.csv").write_text(code_block("docs/eval.md", "csv") + "Zebra?,,stripes,\n")
    status, out, err = await run("eval", "--demo", str(path), "--json", "--min", "80")
    assert (status, json.loads(out)["found"]) == (1, 3)
    assert "Found 3 of 4, which is below --min 80." in err


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["eval", "absent.csv"], "“absent.csv”: No such file"),
        (["eval"], "eval takes one FILE"),
        (["eval", "--demo", "."], "eval takes one FILE"),
        (["eval", "--demo", "--min", "0.8"], "a percentage from 1 to 100"),
        (["search", "pump", "--compare"], "--compare belongs to the eval command"),
    ],
)
async def test_a_bad_command_is_status_2_and_sends_no_request(backend, arguments, expected):
    status, out, err = await run(*arguments, env=variables(backend))
    assert (status, out, err.count("\n"), backend.requests) == (2, "", 1, [])
    assert expected in err


async def test_a_missing_key_is_status_2():
    status, _, err = await run("eval", str(ROOT / "connector/demo/questions.csv"))
    assert status == 2
    assert "RAGFLOW_API_KEY is not set" in err


async def test_an_overloaded_server_is_status_1_with_advice(backend, tmp_path):
    (path := tmp_path / "questions.csv").write_text("question,document\nvalve,valve.md\npump,pump.md\n")
    backend.faults.append(faults.on("/retrieval", faults.hang, when=lambda seen: seen.body["question"] == "pump"))
    status, out, err = await run("eval", str(path), env=variables(backend, timeout=2))
    assert status == 1
    assert "Error in row 3\n  RAGFlow did not answer in time" in out
    assert "lower RAGFLOW_MAX_CONNECTIONS" in err


def test_a_closed_pipe_does_not_hide_a_share_below_the_minimum():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed_pipe:
        options = {"env": environment({}), "cwd": ROOT / "tests", "stdout": closed_pipe, "stderr": subprocess.PIPE}
        result = subprocess.run([*COMMAND, "eval", "--demo", "--min=100"], timeout=60, **options)
    assert result.returncode == 1
    assert b"below --min 100" in result.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="It needs a POSIX terminal.")
def test_a_terminal_gets_a_progress_bar():
    import termios

    reader, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    try:
        options = {"env": environment({}), "cwd": ROOT / "tests", "stdout": subprocess.PIPE, "stderr": terminal}
        out = subprocess.run([*COMMAND, "eval", "--demo", "--json"], check=True, timeout=60, **options).stdout
        assert re.search(r"Searching: .* 0/12", os.read(reader, 4096).decode())
    finally:
        os.close(reader)
        os.close(terminal)
    assert json.loads(out)["questions"] == 12
