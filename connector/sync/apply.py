"""Bringing the dataset in step: list, take each file's next step, and list again until none is left.

No step trusts an earlier reply. So a lost reply, a killed run and a second run are one case: the list shows what is so.
"""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from connector import limits
from connector.errors import ConnectorError, KeyRejected, Unavailable
from connector.ragflow.writes import Denied, UnsupportedType, Writer
from connector.sync.files import File
from connector.sync.listing import Lister
from connector.sync.marks import Copy
from connector.sync.plan import Plan, Step
from connector.sync.report import Progress
from connector.sync.steps import MetadataLost, Steps
from connector.tasks import together
from connector.text import quote

_WORKERS = 8
_BATCH_FILES = 20
_BATCH_BYTES = 8 * limits.MIB
_BATCH_DELETIONS = 50
_TRIES = 3  # Of one step for one file. This is also what makes every run end.
_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 3
_PAUSES_IN_A_TIMEOUT = 10
_TIMEOUTS_IN_A_STALL = 4
_TIMEOUTS_IN_THE_QUEUE = 60  # Behind the files of other datasets, a queued document shows no progress.
_EXCEPTION = 100  # RAGFlow's code. After one, a document reads as parsing for ever.
_FATAL = (Denied, KeyRejected, MetadataLost)


class Job(NamedTuple):
    step: Step
    paths: Sequence[str]
    run: Callable[[], Awaitable[None]]


class Run:
    def __init__(self, writer: Writer, lister: Lister, plan: Plan, timeout: float, progress: Progress) -> None:
        self.plan = plan  # From the latest listing.
        self.failed: dict[str, str] = {}
        self.skipped: dict[str, str] = {}
        self._first = plan
        self._lister = lister
        self._writer = writer
        self._steps = Steps(writer, plan)
        self._progress = progress
        self._longest_pause = min(_LONGEST_PAUSE, timeout / _PAUSES_IN_A_TIMEOUT)
        self._timeout = timeout
        self._tries: Counter[tuple[Step, str]] = Counter()
        self._errors: dict[str, str] = {}  # The latest for each path.
        self._broken: dict[str, str] = {}  # The ids that RAGFlow could not queue, and why.
        self._unmarked: set[str] = set()  # The ids of this run's uploads, until they are marked.
        self._withdrawn: set[str] = set()
        self._interruption: ConnectorError | None = None
        self._activity: dict[str, int] = {}
        self._last_activity = time.monotonic()

    async def until_in_step(self, hurry: Callable[[], bool]) -> None:
        """Once `hurry()` is true, parses are left to go on by themselves."""
        pause = _FIRST_PAUSE
        while True:
            due = self._due()
            waiting = [] if hurry() else due[Step.WAIT]
            jobs = list(self._jobs(due, waiting))
            if not jobs and not waiting:
                return
            self._interruption = None
            await self._work([job for job in jobs if job.step is not Step.UPLOAD])
            for job in jobs:  # Uploads go one at a time, so that the rest can be dropped after an interruption.
                if job.step is Step.UPLOAD:
                    await self._work([job])
            await self._raise_fatal_error()
            if due[Step.UPLOAD] or due[Step.START] or waiting or self._interruption:
                await asyncio.sleep(self._longest_pause if self._interruption else pause)
                pause = min(pause * 2, self._longest_pause)
            self.plan = Plan(self.plan.scan, await self._lister.documents(self._writer), self.plan.policy)
            self._steps = Steps(self._writer, self.plan)

    def _due(self) -> dict[Step, list[File]]:
        self._note_activity()
        due = defaultdict(list)
        for file in self.plan.scan.files.values():
            if step := self._next_step(file):
                due[step].append(file)
        self._progress.left(sum(map(len, due.values())))
        return due

    def _next_step(self, file: File) -> Step | None:
        step = None if file.path in self.skipped else self.plan.step(file)
        if step is None or (step is Step.FINISH and self._may_try(step, file.path)):
            self.failed.pop(file.path, None)
            return step
        if file.path not in self.failed:
            if not (reason := self._obstacle(file, step)):
                return step
            self.failed[file.path] = reason
        if file.path not in self._withdrawn and self._may_try(Step.WITHDRAW, file.path):
            return Step.WITHDRAW
        return None

    def _obstacle(self, file: File, step: Step) -> str:
        """Why the file cannot get in step in this run, if it cannot."""
        if step is Step.UPLOAD and file.path in self._errors and file.has_changed():
            return "it changed during the sync; sync again"
        if copies := self.plan.copies[file.path]:
            newest = copies[-1]
            is_new = newest.generation > self._first.generation(file)
            if is_new and not newest.holds(file):
                return "another sync is sending another version of it; sync again"
            if newest.id in self._broken:
                return f"RAGFlow could not open it, so it may be corrupt: {quote(self._broken[newest.id], 300)}"
            if is_new and (failure := self.plan.failure(file, newest)):
                return failure
        if step is Step.WAIT:
            max_wait = self._timeout * (_TIMEOUTS_IN_THE_QUEUE if copies[-1].stored.queued else _TIMEOUTS_IN_A_STALL)
            if time.monotonic() - self._last_activity > max_wait:
                return (
                    f"it is still parsing, with no progress for {max_wait:.0f} s; sync again later, or cancel its "
                    "parse in RAGFlow to have it sent anew"
                )
        if not self._may_try(step, file.path):
            return self._errors.get(file.path, "RAGFlow accepts its changes, but does not list them")
        return ""

    def _may_try(self, step: Step, path: str) -> bool:
        return self._tries[step, path] < _TRIES

    def _note_activity(self) -> None:
        """Any file's progress counts for all, since they share a queue."""
        activity = {copy.id: copy.stored.activity for copies in self.plan.copies.values() for copy in copies}
        if activity != self._activity:
            self._activity, self._last_activity = activity, time.monotonic()

    def _jobs(self, due: dict[Step, list[File]], waiting: list[File]) -> Iterator[Job]:
        for file in due[Step.FINISH]:
            yield Job(Step.FINISH, [file.path], partial(self._steps.finish, file))
        for file in due[Step.WITHDRAW]:
            yield Job(Step.WITHDRAW, [file.path], partial(self._withdraw, file))
        for file in due[Step.START]:
            yield Job(Step.START, [file.path], partial(self._start, file, self.plan.copies[file.path][-1]))
        for batch in self._batches(due[Step.UPLOAD]):
            yield Job(Step.UPLOAD, [file.path for file in batch], partial(self._upload, batch))
        # A new file may be one that was moved and edited, so what is gone stays until the new ones are searchable.
        arriving = [*due[Step.UPLOAD], *due[Step.START], *waiting]
        if all(any(copy.parsed for copy in self.plan.copies[file.path]) for file in arriving):
            yield from self._deletions()

    def _batches(self, files: Sequence[File]) -> Iterator[list[File]]:
        """A file whose batch has failed goes alone, so that it gets its own reason."""
        batch: list[File] = []
        for file in files:
            if self._tries[Step.UPLOAD, file.path]:
                yield [file]
                continue
            if batch and (len(batch) == _BATCH_FILES or sum(item.size for item in batch) + file.size > _BATCH_BYTES):
                yield batch
                batch = []
            batch.append(file)
        if batch:
            yield batch

    def _deletions(self) -> Iterator[Job]:
        paths = []
        for path, copies in self.plan.gone.items():
            if any(copy.id not in self._first.ids for copy in copies):
                continue  # Another run has sent it since, and may know of a file that this one does not.
            if self._may_try(Step.DELETE, path):
                paths.append(path)
            else:
                self.failed[path] = self._errors.get(path, "RAGFlow still lists its document")
        for start in range(0, len(paths), _BATCH_DELETIONS):
            batch = paths[start : start + _BATCH_DELETIONS]
            yield Job(Step.DELETE, batch, partial(self._delete, batch))

    async def _work(self, jobs: Sequence[Job]) -> None:
        queue = iter(jobs)

        async def worker() -> None:
            for job in queue:
                if self._interruption:
                    return
                self._tries.update((job.step, path) for path in job.paths)
                await self._attempt(job.paths, job.run())

        await together(worker() for _ in range(_WORKERS))

    async def _raise_fatal_error(self) -> None:
        if isinstance(self._interruption, _FATAL):
            with suppress(ConnectorError):
                await self._writer.delete(sorted(self._unmarked))
            raise self._interruption

    async def _attempt(self, paths: Sequence[str], job: Awaitable[None]) -> None:
        try:
            await job
        except _FATAL as error:
            self._interruption = error
        except ConnectorError as error:
            if isinstance(error, UnsupportedType) and len(paths) == 1:
                self.skipped[paths[0]] = str(error)
            said = error.reply.message
            self._errors |= dict.fromkeys(paths, f"RAGFlow says {quote(said, 300)}" if said else str(error))
            if isinstance(error, Unavailable):  # The other jobs would only wait for the same.
                self._interruption = self._interruption or error

    async def _upload(self, files: Sequence[File]) -> None:
        uploaded = await self._steps.upload(files)
        self._unmarked.update(copy.id for _, copy in uploaded)
        await self._work([Job(Step.START, [file.path], partial(self._start, file, copy)) for file, copy in uploaded])

    async def _start(self, file: File, copy: Copy) -> None:
        started = await self._steps.mark(file, copy)
        self._unmarked.discard(copy.id)
        self._progress.sent(file.path)
        if started:  # Parsing it again would drop its chunks, when the old copy may be gone.
            return
        try:
            await self._steps.parse(file, copy)
        except ConnectorError as error:
            if error.code == _EXCEPTION:
                self._broken[copy.id] = error.reply.message
            raise

    async def _delete(self, paths: Sequence[str]) -> None:
        await self._steps.delete([copy for path in paths for copy in self.plan.gone[path]])
        for path in sorted(set(paths).intersection(self.plan.deletions())):
            self._progress.deleted(path)

    async def _withdraw(self, file: File) -> None:
        await self._steps.withdraw(file, self._broken)
        self._withdrawn.add(file.path)
