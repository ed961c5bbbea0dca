"""Measure the server's CPU time for searches on real text, using the chunks and rankings of question files."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack

from bench.backend import serving
from bench.client import Server, Session, session
from bench.measures import CPU_CALLS, WARM_UP_CALLS, Row
from bench.questions import WIDE, QuestionSet
from connector.models import Json

Search = tuple[str, Json]  # A question and further arguments.


async def rows(servers: Sequence[Server], backend_port: int, sets: Sequence[QuestionSet]) -> AsyncIterator[Row]:
    for question_set in sets:
        async with serving(port=backend_port, question_set=question_set) as backend, AsyncExitStack() as stack:
            sessions = [await stack.enter_async_context(session(server, backend)) for server in servers]
            rankings = question_set.datasets[0]["rankings"][WIDE]
            searches: list[Search] = [(item.parts[0], {}) for item in question_set.questions if rankings[item.parts[0]]]
            times = await _milliseconds([(connection, searches) for connection in sessions])
            yield [f"{question_set.name} / the first column's", *(f"{ms / times[0]:.2f} ({ms:.1f} ms)" for ms in times)]

            if any(item.wordings for item in question_set.questions) and await sessions[0].has_argument("wordings"):
                second = await stack.enter_async_context(session(servers[0], backend))
                cost = await _cost_of_a_wording(sessions[0], second, question_set)
                yield [f"{question_set.name}: added by each wording", f"{cost:.0%}", *["n/a"] * len(servers[1:])]


async def _cost_of_a_wording(first: Session, second: Session, question_set: QuestionSet) -> float:
    """Return the CPU time that each wording adds, as a fraction of a search without wordings."""
    items = [item for item in question_set.questions if item.wordings]
    plain: list[Search] = [(item.sent, {}) for item in items]
    worded: list[Search] = [(item.sent, {"wordings": item.wordings}) for item in items]
    without, with_wordings = await _milliseconds([(first, plain), (second, worded)])
    return (with_wordings / without - 1) * len(items) / sum(len(item.wordings) for item in items)


async def _milliseconds(jobs: Sequence[tuple[Session, Sequence[Search]]]) -> list[float]:
    """Return each session's mean CPU time per search. Sessions alternate, so other load affects them equally."""

    async def run(rounds: int) -> list[float]:
        for number in range(rounds):
            for connection, searches in jobs:
                question, arguments = searches[number % len(searches)]
                await connection.ask([question], dataset_ids=connection.backend.dataset_ids, **arguments)
        return [connection.cpu_seconds() for connection, _ in jobs]

    before = await run(WARM_UP_CALLS)
    after = await run(CPU_CALLS)
    return [1000 * (end - start) / CPU_CALLS for start, end in zip(before, after, strict=True)]
