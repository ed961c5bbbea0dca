"""All tools, for the generated reference. The server does not import this module: it loads only the enabled tools."""

from connector import tools
from connector.settings import OPTIONAL_TOOLS, WRITING_TOOLS
from connector.tools.base import Tool

__all__ = ["TOOLS", "Tool"]

TOOLS = tools.load(("retrieval", *OPTIONAL_TOOLS, *WRITING_TOOLS))
