"""What a folder and a listing of its dataset call for. Nothing here sends a request."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from enum import Enum, auto

from connector.errors import Refused
from connector.models import Json
from connector.ragflow.writes import Stored
from connector.sync import marks
from connector.sync.files import File
from connector.sync.marks import Copy
from connector.sync.scan import Scan
from connector.text import count, quote

_FEW_DELETIONS = 5


class Step(Enum):
    UPLOAD = auto()
    START = auto()  # Name it, mark it and ask for its parse.
    WAIT = auto()
    FINISH = auto()  # Take over from the older copies.
    WITHDRAW = auto()  # After a failure, leave things as they were.
    DELETE = auto()


class Plan:
    """Copies are always listed oldest first, in an order on which all runs agree."""

    def __init__(self, scan: Scan, listing: Sequence[Stored], link_base: str | None) -> None:
        self.scan = scan
        self.names = {stored.document.name for stored in listing}
        ours = [copy for stored in listing if (copy := marks.recognise(stored, scan.name))]
        self.link_base = _usual_link_base(ours) if link_base is None else link_base
        by_path: dict[str, list[Copy]] = defaultdict(list)
        for copy in sorted(ours, key=lambda copy: (copy.generation, copy.id)):
            by_path[copy.path_key].append(copy)
        self.ids = {copy.id for copy in ours}
        self._documents = len(by_path)
        self.copies = {path: by_path.pop(marks.key(path), []) for path in scan.files}
        self.gone = {copies[0].path: copies for copies in by_path.values() if not scan.left_out(copies[0].path)}
        self._follow_moves()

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
        is_hollow = copy.has_no_text and copy.holds(file) and not file.blank
        if is_hollow and any(other.stored.document.chunk_count for other in self.copies[file.path]):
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
            return None  # While its engine is down, RAGFlow lists no metadata. Writing now would erase what there is.
        own = marks.metadata(self.scan, file, newest.generation, self.link_base, newest.marks)
        added: Json = {}
        for copy in (*older, newest):
            added |= copy.added_metadata
        wanted = own | added
        return wanted if any(newest.stored.metadata.get(key) != value for key, value in wanted.items()) else None

    def check_deletions(self) -> None:
        """A wrong path or an empty mount looks like a folder whose files were deleted."""
        going = sum(any(copy.parsed for copy in copies) for copies in self.gone.values())
        if going > _FEW_DELETIONS and going > self._documents / 2:
            raise Refused(
                f"This would delete {going} of the folder's {count(self._documents, 'document')}, so nothing was "
                "changed. If that is meant, run ragflow-mcp sync with --force."
            )

    def _follow_moves(self) -> None:
        """The copies of a moved file become the old copies of its new path, and so stay until that has parsed."""
        by_digest = defaultdict(list)
        for file in self.scan.files.values():
            by_digest[file.digest].append(file.path)
        for old_path, old in sorted(self.gone.items()):
            paths = by_digest[old[-1].digest]
            for path in paths:
                if all(copy.generation > old[-1].generation for copy in self.copies[path]):
                    self.copies[path] = self.gone.pop(old_path) + self.copies[path]
                    paths.remove(path)
                    break


def _usual_link_base(copies: Sequence[Copy]) -> str:
    bases = Counter(copy.marks.link_base for copy in copies if copy.marks)
    return max(bases, key=bases.__getitem__, default="")
