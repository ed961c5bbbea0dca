"""The annotations that tell a client whether a tool writes."""

import pytest

from connector.server.tools import TOOLS
from connector.settings import WRITING_TOOLS, Settings


@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.key)
def test_only_the_writing_tools_lack_the_read_only_hint(tool):
    assert tool.definition(Settings()).annotations.read_only_hint == (tool.key not in WRITING_TOOLS)
