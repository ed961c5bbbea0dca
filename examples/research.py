"""A research loop that checks itself, and uses the server only through MCP.

A retriever searches until the question is covered, a writer drafts claims with citations, and a verifier sends back
each claim that its passage does not support. Flags that are not listed here go to the server.

python examples/research.py "How often is the shaft seal replaced?" --demo
"""

import argparse
import asyncio
import json
import os
import sys

from mcp import Client, MCPError, StdioServerParameters
from mcp.types import TextContent
from research_roles import Claim, Extractive, Model, OutOfTokens, Passage, Roles, Stopped

HITS = 2  # For each search.
QUERIES = 3  # For each round.


async def search(client: Client, query: str) -> list[Passage]:
    result = await client.call_tool("ragflow_retrieval", {"question": query, "page_size": HITS, "format": "json"})
    text = "".join(block.text for block in result.content if isinstance(block, TextContent))
    if result.is_error:
        raise Stopped(text)
    return [Passage(hit["document_keyword"], hit["content"]) for hit in json.loads(text).get("chunks", [])]


async def gather(client: Client, roles: Roles, question: str, rounds: int) -> list[Passage]:
    passages: list[Passage] = []
    asked: list[str] = []
    queries = [question]
    for rounds_left in reversed(range(rounds)):
        for query in queries:
            new = [passage for passage in await search(client, query) if passage not in passages]
            print(f"retriever: searched {query!r}, {len(new)} new")
            passages += new
            asked.append(query)
        if not rounds_left:
            break
        if gaps := roles.gaps(question, passages):
            print(f"retriever: not covered yet: {gaps}")
        queries = [query for query in gaps if query not in asked][:QUERIES]
        if not queries:
            break
    return passages


def objection(roles: Roles, claim: Claim, passages: list[Passage]) -> str:
    """Empty if the claim stands."""
    if not 1 <= claim.source <= len(passages):
        return "it cites no passage"
    return roles.objection(claim, passages[claim.source - 1])


def write(roles: Roles, question: str, passages: list[Passage], rounds: int) -> list[Claim]:
    """Only claims that the verifier has accepted."""
    verdicts: dict[Claim, str] = {}
    try:
        for number in range(1, rounds + 1):
            draft = roles.draft(question, passages, {claim.text: why for claim, why in verdicts.items() if why})
            print(f"writer: draft {number}, claims: {len(draft)}")
            for claim in draft:
                if claim not in verdicts:
                    verdicts[claim] = objection(roles, claim, passages)
                verdict = f"rejected ({verdicts[claim]})" if verdicts[claim] else "supported"
                print(f"verifier: {verdict}: {claim.text} [{claim.source}]")
            if not any(verdicts[claim] for claim in draft):
                return draft
        print("Out of rounds. What was rejected is left out.")
        return [claim for claim in draft if not verdicts[claim]]
    except OutOfTokens:
        print("Out of tokens. What was not verified is left out.")
        return [claim for claim, why in verdicts.items() if not why]


async def research(roles: Roles, question: str, rounds: int, flags: list[str]) -> None:
    print(f"Roles: {roles}")
    server = StdioServerParameters(command=sys.executable, args=["-m", "mcp_app", *flags], env=dict(os.environ))
    async with Client(server) as client:
        passages = await gather(client, roles, question, rounds)
    claims = write(roles, question, passages, rounds) if passages else []
    if not claims:
        raise Stopped("The passages support no answer.")
    print("\nAnswer:", *(f"{claim.text} [{claim.source}]" for claim in claims), sep="\n")
    sources = sorted({claim.source for claim in claims})
    print("\nSources:", *(f"[{number}] {passages[number - 1].document}" for number in sources), sep="\n")


def main() -> str | None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("question")
    parser.add_argument("--model", default=os.environ.get("OPENAI_MODEL"), help="at OPENAI_BASE_URL; or OPENAI_MODEL")
    parser.add_argument("--rounds", type=int, default=3, help="most rounds of searches, and most drafts (3)")
    parser.add_argument("--tokens", type=int, default=30_000, help="most tokens for the model (30000)")
    given, flags = parser.parse_known_args()
    if min(given.rounds, given.tokens) < 1:
        parser.error("--rounds and --tokens must be 1 or more")
    problem = None
    try:
        roles = Model(given.model, given.tokens) if given.model else Extractive()
        asyncio.run(research(roles, given.question, given.rounds, flags))
    except* (Stopped, MCPError) as errors:
        problem = f"Stopped: {first_of(errors)}"
    return problem


def first_of(error: BaseException) -> BaseException:
    return first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


if __name__ == "__main__":
    sys.exit(main())
