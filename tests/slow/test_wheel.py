"""Tests of the built wheel, the imports at start-up and the example client."""

import subprocess
import sys
import zipfile

from tests.harness import ROOT, run


async def test_the_wheel_runs_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("ragflow_mcp_connector-*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    assert "ragflow-mcp = mcp_app:main" in next(site.glob("*/entry_points.txt")).read_text()
    status, out, err = await run(
        "search", "seal", "--demo", env={"PYTHONPATH": str(site), "PYTHONVERBOSE": "1"}, cwd=tmp_path
    )
    assert (status, out[:15]) == (0, "1. tern-pump.md")
    assert str(ROOT / "connector") not in err
    status, out, _ = await run("eval", "--demo", env={"PYTHONPATH": str(site)}, cwd=tmp_path)
    assert (status, out[:12]) == (0, "12 questions")


async def test_the_demo_backend_and_eval_are_imported_only_when_asked_for():
    _, _, err = await run(env={"PYTHONVERBOSE": "1"})
    assert "connector.server.stdio" in err
    assert "connector.demo" not in err
    assert "connector.evaluation" not in err


async def test_the_example_client_prints_a_search():
    status, out, _ = await run("shaft seal", "--demo", command=[sys.executable, ROOT / "examples/search.py"])
    assert (status, out[:20]) == (0, "## 1. “tern-pump.md”")
