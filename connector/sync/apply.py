"""Applies a plan: takes each file's next step, lists the dataset again, and repeats until no step is left.

Each round is planned from a fresh listing, not from earlier replies. The same logic therefore recovers
from a lost reply, a killed run and a concurrent run. `Run` decides which steps to take and handles their errors.
`steps.py` sends the writes.
"""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from connector import limits
from connector.errors import ConnectorError, KeyRejected, Unavailable
from connector.ragflow.writes import Denied, UnsupportedType, Writer
from connector.sync.listing import Lister
from connector.sync.local_file import LocalFile
from connector.sync.marks import SyncedDocument
from connector.sync.plan import Plan, Step
from connector.sync.report import Progress
from connector.sync.steps import MetadataLost, Steps
from connector.tasks import for_each
from connector.text import quote

_WORKERS = 8
_BATCH_FILES = 20  # The most files in one upload or deletion.
_BATCH_BYTES = 8 * limits.MIB
_MAX_ATTEMPTS = 3  # For each step of each file. This limit also guarantees that a run ends.
_FIRST_PAUSE = 0.05  # Seconds between listings. The pause doubles up to `_LONGEST_PAUSE`.
_LONGEST_PAUSE = 3
# How long a parse may show no progress, in multiples of RAGFLOW_TIMEOUT. A queued parse gets longer, because it may
# be waiting behind the files of other datasets.
_STALL_TIMEOUTS = 4
_QUEUED_STALL_TIMEOUTS = 60
_EXCEPTION_CODE = 100  # If RAGFlow answers a parse request with this code, the document is listed as parsing forever.
_FATAL_ERRORS = (Denied, KeyRejected, MetadataLost)


class _Job(NamedTuple):
    """One step, for one file or for a batch of files."""

    step: Step
    paths: Sequence[str]
    run: Callable[[], Awaitable[None]]


@dataclass
class _FileHistory:
    """What a run has tried so far for one path."""

    attempts: Counter[Step] = field(default_factory=Counter)
    last_error: str = ""
    rolled_back: bool = False

    def may_attempt(self, step: Step) -> bool:
        return self.attempts[step] < _MAX_ATTEMPTS


class _StallTimer:
    """Measures the time since any document last made progress. All documents count, because they share a queue."""

    def __init__(self) -> None:
        self._progress_hashes: dict[str, int] = {}
        self._last_progress = time.monotonic()

    def update(self, plan: Plan) -> None:
        hashes = {
            document.id: document.remote.progress_hash
            for documents in plan.documents.values()
            for document in documents
        }
        if hashes != self._progress_hashes:
            self._progress_hashes = hashes
            self._last_progress = time.monotonic()

    def seconds(self) -> float:
        return time.monotonic() - self._last_progress


class Run:
    """One attempt to bring a dataset up to date. `plan`, `failed` and `skipped` hold the outcome."""

    def __init__(self, writer: Writer, lister: Lister, plan: Plan, timeout: float, progress: Progress) -> None:
        self.plan = plan  # Replaced after each listing.
        self.failed: dict[str, str] = {}  # `failed` and `skipped` map paths to reasons.
        self.skipped: dict[str, str] = {}

        self._writer = writer
        self._lister = lister
        self._first_plan = plan
        self._timeout = timeout
        self._progress = progress

        self._history: dict[str, _FileHistory] = defaultdict(_FileHistory)
        self._stall_timer = _StallTimer()
        self._queue_errors: dict[str, str] = {}  # RAGFlow's message for each document id that it could not queue.
        self._unmarked_ids: set[str] = set()  # Documents that this run has uploaded but not yet marked.
        self._interruption: ConnectorError | None = None  # An error that cancels the rest of the current round.

    async def apply(self, stop_waiting: Callable[[], bool]) -> None:
        """Take steps until none is left. Once `stop_waiting()` is true, do not wait for unfinished parses."""
        pause = _FIRST_PAUSE
        longest_pause = min(_LONGEST_PAUSE, self._timeout / 10)  # A refresh must list often enough for its deadline.
        while True:
            due = self._files_by_step()
            waiting = [] if stop_waiting() else due[Step.WAIT]
            jobs = list(self._jobs(due, waiting))
            if not jobs and not waiting:
                return
            await self._run_round(jobs)
            if due[Step.UPLOAD] or due[Step.START] or waiting or self._interruption:
                await asyncio.sleep(longest_pause if self._interruption else pause)
                pause = min(pause * 2, longest_pause)
            self.plan = Plan(self.plan.scan, await self._lister.documents(self._writer), self.plan.policy)

    def _files_by_step(self) -> dict[Step, list[LocalFile]]:
        """Group the unfinished files by their next step, and report how many there are."""
        self._stall_timer.update(self.plan)
        due = defaultdict(list)
        for file in self.plan.scan.files.values():
            if step := self._next_step(file):
                due[step].append(file)
        self._progress.remaining(sum(map(len, due.values())))
        return due

    def _next_step(self, file: LocalFile) -> Step | None:
        """Return the plan's step for the file. If the file cannot be synced, record the failure and roll back."""
        history = self._history[file.path]
        step = None if file.path in self.skipped else self.plan.step(file)
        if step is None or (step is Step.FINISH and history.may_attempt(step)):
            self.failed.pop(file.path, None)  # A parse that had stalled may have finished after all.
            return step
        if file.path not in self.failed:
            reason = self._failure_reason(file, step)
            if not reason:
                return step
            self.failed[file.path] = reason
        if not history.rolled_back and history.may_attempt(Step.ROLL_BACK):
            return Step.ROLL_BACK
        return None

    def _failure_reason(self, file: LocalFile, step: Step) -> str:
        """Return the reason why this run must give up on the file, or an empty string if it can take `step`."""
        history = self._history[file.path]
        if step is Step.UPLOAD and history.last_error and file.has_changed():
            return "it changed during the sync; sync again"
        if documents := self.plan.documents[file.path]:
            newest = documents[-1]
            is_new = newest.generation > self._first_plan.generation(file)  # Uploaded since this run began.
            if is_new and not newest.matches(file):
                return "another sync is uploading a different version of it; sync again"
            if newest.id in self._queue_errors:
                return f"RAGFlow could not open it, so it may be corrupt: {quote(self._queue_errors[newest.id], 300)}"
            if is_new and (failure := self.plan.parse_failure(file, newest)):
                return failure
        if step is Step.WAIT:
            max_wait = self._timeout * (_QUEUED_STALL_TIMEOUTS if documents[-1].remote.queued else _STALL_TIMEOUTS)
            if self._stall_timer.seconds() > max_wait:
                return (
                    f"it is still parsing, with no progress for {max_wait:.0f} s; sync again later, or cancel its "
                    "parse in RAGFlow so that the next sync uploads it again"
                )
        if not history.may_attempt(step):
            return history.last_error or "RAGFlow accepted the changes, but does not list them; sync again"
        return ""

    def _jobs(self, due: dict[Step, list[LocalFile]], waiting: list[LocalFile]) -> Iterator[_Job]:
        """Yield the jobs of one round."""
        steps = Steps(self._writer, self.plan)
        for file in due[Step.FINISH]:
            yield _Job(Step.FINISH, [file.path], partial(steps.finish, file))
        for file in due[Step.ROLL_BACK]:
            yield _Job(Step.ROLL_BACK, [file.path], partial(self._roll_back, steps, file))
        for file in due[Step.START]:
            yield _Job(Step.START, [file.path], partial(self._start, steps, file, self.plan.documents[file.path][-1]))
        for batch in self._upload_batches(due[Step.UPLOAD]):
            yield _Job(Step.UPLOAD, [file.path for file in batch], partial(self._upload, steps, batch))
        # A new file may be a removed file that was moved and edited, so deletions wait until each new file has
        # parsed or failed, or the run stops waiting.
        unfinished = [*due[Step.UPLOAD], *due[Step.START], *waiting]
        if all(self.plan.has_parsed_document(file) for file in unfinished):
            for paths in self._deletion_batches():
                yield _Job(Step.DELETE, paths, partial(self._delete, steps, paths))

    def _upload_batches(self, files: Sequence[LocalFile]) -> Iterator[list[LocalFile]]:
        """Split files into batches. A file that is being retried goes alone, so that an error identifies the file."""
        batch: list[LocalFile] = []
        for file in files:
            if self._history[file.path].attempts[Step.UPLOAD]:
                yield [file]
                continue
            batch_bytes = sum(item.size for item in batch)
            if batch and (len(batch) == _BATCH_FILES or batch_bytes + file.size > _BATCH_BYTES):
                yield batch
                batch = []
            batch.append(file)
        if batch:
            yield batch

    def _deletion_batches(self) -> Iterator[list[str]]:
        """Yield batches of removed paths to delete. Record a failure for each path that has no attempt left."""
        paths = []
        for path, documents in self.plan.removed.items():
            if any(document.id not in self._first_plan.document_ids for document in documents):
                continue  # A concurrent run uploaded this document, perhaps for a file that is newer than our scan.
            history = self._history[path]
            if history.may_attempt(Step.DELETE):
                paths.append(path)
            else:
                self.failed[path] = history.last_error or "RAGFlow still lists its document"
        for start in range(0, len(paths), _BATCH_FILES):
            yield paths[start : start + _BATCH_FILES]

    async def _run_round(self, jobs: Sequence[_Job]) -> None:
        """Run the jobs, uploads last. After a fatal error, delete this run's unmarked uploads and raise the error."""
        self._interruption = None
        await self._run_concurrently([job for job in jobs if job.step is not Step.UPLOAD])
        for job in jobs:  # Upload one batch at a time, so that an interruption cancels the remaining batches.
            if job.step is Step.UPLOAD:
                await self._run_job(job)
        if isinstance(self._interruption, _FATAL_ERRORS):
            with suppress(ConnectorError):
                await self._writer.delete(sorted(self._unmarked_ids))
            raise self._interruption

    async def _run_concurrently(self, jobs: Sequence[_Job]) -> None:
        await for_each(jobs, self._run_job, _WORKERS)

    async def _run_job(self, job: _Job) -> None:
        """Run the job unless the round has been interrupted. Record any error instead of raising it."""
        if self._interruption:
            return
        for path in job.paths:
            self._history[path].attempts[job.step] += 1
        try:
            await job.run()
        except _FATAL_ERRORS as error:
            self._interruption = error
        except ConnectorError as error:
            if isinstance(error, UnsupportedType) and len(job.paths) == 1:
                self.skipped[job.paths[0]] = str(error)
            message = f"RAGFlow says {quote(error.reply.message, 300)}" if error.reply.message else str(error)
            for path in job.paths:
                self._history[path].last_error = message
            if isinstance(error, Unavailable):  # The remaining jobs would only run into the same error.
                self._interruption = self._interruption or error

    async def _upload(self, steps: Steps, files: Sequence[LocalFile]) -> None:
        """Upload a batch, and start its documents without waiting for the next listing."""
        uploaded = await steps.upload(files)
        self._unmarked_ids.update(document.id for _, document in uploaded)
        await self._run_concurrently(
            [_Job(Step.START, [file.path], partial(self._start, steps, file, document)) for file, document in uploaded]
        )

    async def _start(self, steps: Steps, file: LocalFile, document: SyncedDocument) -> None:
        parse_started = await steps.mark(file, document)
        self._unmarked_ids.discard(document.id)
        self._progress.sent(file.path)
        if parse_started:  # A second parse would drop its chunks, and the old document may already be deleted.
            return
        try:
            await steps.parse(file, document)
        except ConnectorError as error:
            if error.code == _EXCEPTION_CODE:
                self._queue_errors[document.id] = error.reply.message
            raise

    async def _delete(self, steps: Steps, paths: Sequence[str]) -> None:
        await steps.delete([document for path in paths for document in self.plan.removed[path]])
        for path in sorted(filter(self.plan.is_deletion, paths)):
            self._progress.deleted(path)

    async def _roll_back(self, steps: Steps, file: LocalFile) -> None:
        await steps.roll_back(file, self._queue_errors)
        self._history[file.path].rolled_back = True
