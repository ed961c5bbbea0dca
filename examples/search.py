"""An MCP client that starts the server over stdio and prints one search. Flags after the question go to the server.

python examples/search.py "How often is the shaft seal replaced?" --demo
"""

import asyncio
import os
import sys

from mcp import Client, StdioServerParameters
from mcp.types import TextContent


async def main(question: str, *flags: str) -> bool:
    server = StdioServerParameters(command=sys.executable, args=["-m", "mcp_app", *flags], env=dict(os.environ))
    async with Client(server) as client:
        result = await client.call_tool("ragflow_retrieval", {"question": question, "format": "compact"})
    print(f"Question: {question}\n")
    print(*(block.text for block in result.content if isinstance(block, TextContent)))
    return result.is_error


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])) if sys.argv[1:] else __doc__)
