"""The agent skill is valid, and its example calls work."""

import json
import re
import sys

import yaml
from mcp import Client, StdioServerParameters

from connector.server.tools import TOOLS
from connector.settings import Settings
from tests.harness import ROOT, Assistant, environment

SKILL = ROOT / "skills/ragflow/SKILL.md"
_, FRONT_MATTER, BODY = SKILL.read_text("utf-8").split("---\n", 2)


def test_the_front_matter_names_the_folder_and_has_a_short_description():
    fields = yaml.safe_load(FRONT_MATTER)
    assert fields["name"] == SKILL.parent.name
    assert 0 < len(fields["description"]) <= 1024


def test_the_skill_names_only_tools_and_arguments_that_exist():
    known = {"possible"}  # A field of ragflow_code's results.
    for tool in TOOLS:
        properties = tool.definition(Settings()).input_schema["properties"]
        known |= {tool.name, *properties, *(value for field in properties.values() for value in field.get("enum", ()))}
    assert set(re.findall(r"(?<!`)`(\w+)`", BODY)) <= known


async def test_the_example_calls_find_their_answers_in_the_demo(tmp_path):
    search, grep, code = map(json.loads, re.findall(r"(?s)```json\n(.*?)```", BODY))
    arguments = ["-m", "mcp_app", "--demo", "--ragflow-tools", "grep,code"]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=environment({}), cwd=tmp_path)
    async with Client(server) as client:
        assistant = Assistant(client)
        assert "every 6,000 running hours" in (await assistant.search(**search))["chunks"][0]["content"]
        assert "tern-pump.md" in [row["file"] for row in (await assistant.call("grep", **grep))["results"]]
        assert "onScan" in [row["name"] for row in (await assistant.call("code", **code))["results"]]
