"""How many answers lie within the size budget: `python -m bench.recall FILE`.

The real server runs over stdio, against a backend that replays the file's rankings. docs/performance.md has the format.
"""

import argparse
import asyncio
import json
import sys
from pathlib import Path

from aiohttp import web
from mcp import Client, StdioServerParameters
from mcp.types import TextContent

from connector.models import Json

_DATASET = {"id": "d" * 32, "name": "Documentation", "embedding_model": "recorded", "chunk_count": 1}
_CONTEXT = 150


def _replay(data: Json) -> web.Application:
    async def datasets(request: web.Request) -> web.Response:
        return web.json_response({"code": 0, "data": [_DATASET], "total_datasets": 1})

    async def retrieval(request: web.Request) -> web.Response:
        hits = []
        for chunk_id, score in data["rankings"][(await request.json())["question"]]:
            chunk = data["chunks"][chunk_id]
            source = {"document_keyword": data["documents"][chunk["document_id"]], "dataset_id": _DATASET["id"]}
            hits.append({**chunk, **source, "id": chunk_id, "similarity": score})
        return web.json_response({"code": 0, "data": {"chunks": hits, "total": len(hits)}})

    app = web.Application()
    app.add_routes([web.get("/api/v1/datasets", datasets), web.post("/api/v1/retrieval", retrieval)])
    return app


def _flat(text: str) -> str:
    return " ".join(text.split())


def _found(answer: str, hits: list[Json], data: Json, context: int = 0) -> bool:
    """Whether a hit shows the answer, with `context` characters of its chunk on each side where the chunk has them."""
    for hit in hits:
        whole = data["chunks"][hit["id"]]["content"]
        if (start := whole.find(answer)) < 0:
            whole, answer = _flat(whole), _flat(answer)
            start = whole.find(answer)
        if start >= 0 and _flat(whole[max(start - context, 0) : start + len(answer) + context]) in _flat(
            hit["content"]
        ):
            return True
    return False


async def measure(data: Json, client: Client) -> dict[str, list[bool]]:
    async def search(question: str, *extra: str) -> list[Json]:
        result = await client.call_tool("ragflow_retrieval", {"question": question, "extra_questions": list(extra)})
        (block,) = result.content
        if result.is_error or not isinstance(block, TextContent):
            raise SystemExit(f"The search failed: {block}")
        hits: list[Json] = json.loads(block.text)["chunks"]
        return hits

    scores: dict[str, list[bool]] = {}

    def score(name: str, passed: bool) -> None:
        scores.setdefault(name, []).append(passed)

    for item in data["questions"]:
        hits = await search(*item["parts"] or [item["question"]])
        complete = all(_found(answer, hits, data) for answer in item["answers"])
        if not item["parts"]:
            score("Single answers present", complete)
            score(f"... with {_CONTEXT} characters on each side", _found(item["answers"][0], hits, data, _CONTEXT))
            continue
        score("Two-part questions complete", complete)
        for part, answer in zip(item["parts"], item["answers"], strict=True):
            score("Their parts, asked one at a time", _found(answer, await search(part), data))
    return scores


async def main(path: Path, max_bytes: str) -> None:
    data = json.loads(path.read_text("utf-8"))
    runner = web.AppRunner(_replay(data), access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    flags = [f"--ragflow-base-url=127.0.0.1:{runner.addresses[0][1]}", "--ragflow-api-key=bench", "--log-level=warning"]
    arguments = ["-m", "mcp_app", *flags, f"--ragflow-max-bytes={max_bytes}"]
    # This folder has no .env to change the defaults.
    server = StdioServerParameters(command=sys.executable, args=arguments, cwd=Path(__file__).parent)
    try:
        async with Client(server) as client:
            scores = await measure(data, client)
    finally:
        await runner.cleanup()
    for name, passed in scores.items():
        print(f"{name}: {sum(passed)} of {len(passed)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--max-bytes", default="", help="in place of the server's default")
    options = parser.parse_args()
    asyncio.run(main(options.file, options.max_bytes))
