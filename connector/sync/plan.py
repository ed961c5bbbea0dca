"""What a folder and a listing of its dataset call for. Nothing here sends a request."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from enum import Enum, auto
from posixpath import basename
from typing import NamedTuple

from connector.errors import Refused
from connector.models import Json
from connector.ragflow.writes import Stored
from connector.sync import marks
from connector.sync.files import File
from connector.sync.marks import Copy, Marks
from connector.sync.scan import Doubt, Scan
from connector.text import count, quote

_FEW_DELETIONS = 5
_SAME_IN_EVERY_CHECKOUT = ("remote_host", "remote_path", "folder_name")


class Step(Enum):
    UPLOAD = auto()
    START = auto()  # Name it, mark it and ask for its parse.
    WAIT = auto()
    FINISH = auto()  # Take over from the older copies.
    WITHDRAW = auto()  # After a failure, leave things as they were.
    DELETE = auto()


class Policy(NamedTuple):
    link_base: str | None  # None keeps the one that most documents have.
    force: bool  # Delete the documents of missing files even if the scan has a doubt.
    new_origin: Container[str]  # The paths whose documents record this folder as their origin, even if unchanged.


class Plan:
    """Copies are always listed oldest first, in an order on which all runs agree."""

    def __init__(self, scan: Scan, listing: Sequence[Stored], policy: Policy) -> None:
        self.scan = scan
        self.names = {stored.document.name for stored in listing}
        ours = [copy for stored in listing if (copy := marks.recognise(stored, scan.name))]
        self.policy = policy._replace(link_base=_usual_link_base(ours)) if policy.link_base is None else policy
        self._origin = marks.origin_fields(scan.origin)
        by_path: dict[str, list[Copy]] = defaultdict(list)
        for copy in sorted(ours, key=lambda copy: (copy.generation, copy.id)):
            by_path[copy.path_key].append(copy)
        self.ids = {copy.id for copy in ours}
        self._documents = len(by_path)
        self.copies = {path: by_path.pop(marks.key(path), []) for path in scan.files}
        missing = {copies[0].path: copies for copies in by_path.values()}
        self.unsent = {path for path in missing if scan.is_skipped_or_failed(path)}  # Their documents stay.
        self.gone = {path: copies for path, copies in missing.items() if path not in self.unsent}
        self._follow_moves(same_name=True)
        self._follow_moves(same_name=False)
        self.kept = Counter[Doubt]()  # The number of documents that stay for each doubt.
        if not policy.force:
            self._keep_doubtful()

    def deletions(self) -> list[str]:
        """The paths that lose their document."""
        return [path for path, copies in self.gone.items() if not all(copy.is_bare_upload for copy in copies)]

    def step(self, file: File) -> Step | None:
        """Only the newest copy can stay. Were an older one kept, two runs could each delete the other's."""
        copies = self.copies[file.path]
        if not copies or not copies[-1].holds(file) or self.failure(file, copies[-1]):
            return Step.UPLOAD
        newest = copies[-1]
        if not newest.stored.started:
            return Step.START
        if not newest.parsed:
            return Step.WAIT
        if len(copies) > 1 or newest.name != self.free_name(file, newest) or self.new_metadata(file):
            return Step.FINISH
        return None

    def failure(self, file: File, copy: Copy) -> str:
        """Why the copy cannot take over, if it cannot. RAGFlow reports no error for a scan or for garbled text."""
        lost_its_text = copy.has_no_text and copy.holds(file) and not file.blank
        if lost_its_text and any(other.stored.document.chunk_count for other in self.copies[file.path]):
            return "RAGFlow found no text in it, so its old text stays; if it has none, delete its document there"
        return f"RAGFlow could not parse it: {quote(copy.failure, 300)}" if copy.failure else ""

    def without_text(self) -> list[str]:
        """The files that are in step and not blank, and that no search will find."""
        return [
            path
            for path, file in self.scan.files.items()
            if not file.blank and not self.step(file) and self.copies[path][-1].has_no_text
        ]

    def change(self, file: File) -> str:
        """What the sync does to the file's document, in a word."""
        copies = self.copies[file.path]
        step = self.step(file)
        if step is None:
            return "unchanged"
        if any(copy.path_key != marks.key(file.path) for copy in copies):
            return "moved"
        return "updated" if any(copy.parsed for copy in copies) else "added"

    def generation(self, file: File) -> int:
        return max((copy.generation for copy in self.copies[file.path]), default=0)

    def free_name(self, file: File, copy: Copy | None = None) -> str:
        """The file's name or, where another document than `copy` has it, the same path with ./ in front."""
        name = file.name
        while name in self.names and not (copy and copy.name == name):
            name = f"./{name}"
        return name

    def new_metadata(self, file: File) -> Json | None:
        """What the newest copy should have, unless it has it."""
        *older, newest = self.copies[file.path]
        if not older and not newest.stored.metadata:
            return None  # If the metadata is only missing from this listing, a write would erase it.
        wanted = self.metadata(file, newest, older)
        return wanted if any(newest.stored.metadata.get(key) != value for key, value in wanted.items()) else None

    def metadata(self, file: File, copy: Copy, older: Sequence[Copy] = ()) -> Json:
        """All the metadata that the copy should have, with what people added to it and to the `older` copies."""
        added: Json = {}
        for each in (*older, copy):
            added |= each.added_metadata
        return marks.metadata(self._marks(file, copy), file, copy, added)

    def missing_front_matter(self, file: File) -> list[str]:
        """The keys that were written to the file's document, and that RAGFlow does not list."""
        copies = self.copies[file.path]
        return [name for copy in copies[-1:] for name in copy.front_matter_keys if name not in copy.stored.metadata]

    def _marks(self, file: File, copy: Copy) -> Marks:
        """A copy normally keeps the origin in its marks, so that a fresh checkout costs no write."""
        changes: Json = {"link_base": self.policy.link_base}
        if copy.marks:
            differs = any(getattr(copy.marks, name) != self._origin[name] for name in _SAME_IN_EVERY_CHECKOUT)
            if file.path in self.policy.new_origin and differs:
                changes |= self._origin
            return copy.marks.model_copy(update=changes)
        moved = (old.id for old in reversed(self.copies[file.path]) if old.path_key != copy.path_key)
        return Marks(
            version=marks.VERSION,
            folder=self.scan.name,
            path=file.path,
            digest=copy.digest,
            generation=copy.generation,
            moved_from=next(moved, None),
            default_parser=None if copy.stored.started else marks.key(copy.stored.parser),
            **changes,
            **self._origin,
        )

    def check_deletions(self) -> None:
        """A wrong path or an empty mount looks like a folder whose files were deleted."""
        going = len(self.deletions())
        if going > _FEW_DELETIONS and going > self._documents / 2:
            raise Refused(
                f"This would delete {going} of the folder's {count(self._documents, 'document')}, so nothing was "
                "changed. If that is meant, run ragflow-mcp sync with --force."
            )

    def _keep_doubtful(self) -> None:
        for path in self.deletions():
            if doubt := self.scan.doubt(path):
                self.kept[doubt] += 1
                del self.gone[path]

    def _follow_moves(self, same_name: bool) -> None:
        """The copies of a moved file become the old copies of its new path, and so stay until that has parsed."""

        def match_key(path: str, digest: str) -> tuple[str, str]:
            return digest, basename(path) if same_name else ""

        if not self.gone:
            return
        candidates = defaultdict(list)
        for file in self.scan.files.values():
            for digest in file.same_digests:
                candidates[match_key(file.path, digest)].append(file.path)
        for old_path, old in sorted(self.gone.items()):
            for path in candidates[match_key(old_path, old[-1].digest)]:
                if all(_continues_move(copy, old[-1], path) for copy in self.copies[path]):
                    self.copies[path] = self.gone.pop(old_path) + self.copies[path]
                    break


def _continues_move(copy: Copy, old: Copy, new_path: str) -> bool:
    """Whether `copy` was uploaded to replace `old`. A file that already had its own document is no move."""
    if copy.path_key != marks.key(new_path) or copy.generation <= old.generation:
        return False
    return not copy.parsed or (copy.marks is not None and copy.marks.moved_from == old.id)


def _usual_link_base(copies: Sequence[Copy]) -> str:
    bases = Counter(copy.marks.link_base for copy in copies if copy.marks)
    return max(bases, key=bases.__getitem__, default="")
