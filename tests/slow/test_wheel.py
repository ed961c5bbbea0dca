"""Tests of the built wheel, the imports at start-up and the example client."""

import compileall
import subprocess
import sys
import zipfile

from tests.harness import ROOT, run
from tests.project.test_docs import code_block


async def test_the_wheel_runs_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("ragflow_mcp_connector-*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    assert "ragflow-mcp = mcp_app:main" in next(site.glob("*/entry_points.txt")).read_text()
    assert len(list(site.glob("*.data/data/share/ragflow-mcp/skills/ragflow/SKILL.md"))) == 1
    compileall.compile_dir(site / "connector/demo/sample", quiet=1)  # As pip and the Dockerfile do.
    status, out, err = await run(
        "search", "seal", "--demo", env={"PYTHONPATH": str(site), "PYTHONVERBOSE": "1"}, cwd=tmp_path
    )
    assert (status, out[:15]) == (0, "1. tern-pump.md")
    assert str(ROOT / "connector") not in err
    assert "WARNING" not in err
    status, out, _ = await run("eval", "--demo", env={"PYTHONPATH": str(site)}, cwd=tmp_path)
    assert (status, out[:12]) == (0, "12 questions")


async def test_the_demo_backend_and_eval_are_imported_only_when_asked_for():
    _, _, err = await run(env={"PYTHONVERBOSE": "1"})
    assert "connector.server.stdio" in err
    assert "connector.demo" not in err
    assert "connector.evaluation" not in err


async def test_the_example_client_prints_the_result_that_the_readme_shows():
    question = "How often is the shaft seal replaced?"
    status, out, _ = await run(question, "--demo", command=[sys.executable, ROOT / "examples/search.py"])
    shown = code_block("README.md", "text").split()
    assert (status, out.split()[: len(shown)]) == (0, shown)
