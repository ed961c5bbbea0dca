"""Every tool, on or off, for the generated reference. The server loads only those that are on."""

from connector import tools
from connector.settings import OPTIONAL_TOOLS, WRITING_TOOLS
from connector.tools.base import Tool

__all__ = ["TOOLS", "Tool"]

TOOLS = tools.load(("retrieval", *OPTIONAL_TOOLS, *WRITING_TOOLS))
