"""A research loop that verifies its own claims. It uses the server only through MCP.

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

HITS_PER_SEARCH = 2
QUERIES_PER_ROUND = 3


async def search(client: Client, query: str) -> list[Passage]:
    result = await client.call_tool(
        "ragflow_retrieval", {"question": query, "page_size": HITS_PER_SEARCH, "format": "json"}
    )
    text = "".join(block.text for block in result.content if isinstance(block, TextContent))
    if result.is_error:
        raise Stopped(text)
    return [Passage(hit["document_keyword"], hit["content"]) for hit in json.loads(text).get("chunks", [])]


async def gather(client: Client, roles: Roles, question: str, rounds: int) -> list[Passage]:
    """Search for the question, and then for the parts of it that the passages do not cover yet."""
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
        queries = [query for query in gaps if query not in asked][:QUERIES_PER_ROUND]
        if not queries:
            break
    return passages


def objection(roles: Roles, claim: Claim, passages: list[Passage]) -> str:
    """Return the reason to reject the claim, or an empty string to accept it."""
    if not 1 <= claim.source <= len(passages):
        return "it cites no passage"
    return roles.objection(claim, passages[claim.source - 1])


def write(roles: Roles, question: str, passages: list[Passage], rounds: int) -> list[Claim]:
    """Draft and verify until no claim is rejected or a limit is reached. Return the accepted claims."""
    objections: dict[Claim, str] = {}  # The objection to each claim. It is empty for an accepted claim.
    try:
        for number in range(1, rounds + 1):
            rejected = {claim.text: reason for claim, reason in objections.items() if reason}
            draft = roles.draft(question, passages, rejected)
            print(f"writer: draft {number}, claims: {len(draft)}")
            for claim in draft:
                if claim not in objections:
                    objections[claim] = objection(roles, claim, passages)
                verdict = f"rejected ({objections[claim]})" if objections[claim] else "supported"
                print(f"verifier: {verdict}: {claim.text} [{claim.source}]")
            if not any(objections[claim] for claim in draft):
                return draft
        print("Out of rounds. Rejected claims are left out.")
        return [claim for claim in draft if not objections[claim]]
    except OutOfTokens:
        print("Out of tokens. Unverified claims are left out.")
        return [claim for claim, reason in objections.items() if not reason]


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
    """Run the command. Return an error message for `sys.exit`, or None on success."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("question")
    parser.add_argument("--model", default=os.environ.get("OPENAI_MODEL"), help="model name (default: OPENAI_MODEL)")
    parser.add_argument("--rounds", type=int, default=3, help="limit on search rounds and on drafts (default: 3)")
    parser.add_argument("--tokens", type=int, default=30_000, help="limit on the model's total tokens (default: 30000)")
    options, flags = parser.parse_known_args()
    if min(options.rounds, options.tokens) < 1:
        parser.error("--rounds and --tokens must be 1 or more")
    problem = None
    try:
        roles = Model(options.model, options.tokens) if options.model else Extractive()
        asyncio.run(research(roles, options.question, options.rounds, flags))
    except* (Stopped, MCPError) as errors:
        problem = f"Stopped: {first_exception(errors)}"
    return problem


def first_exception(error: BaseException) -> BaseException:
    """Return the first exception inside any nested exception groups."""
    return first_exception(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


if __name__ == "__main__":
    sys.exit(main())
