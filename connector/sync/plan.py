"""Compares a scanned folder with a listing of its dataset, and decides what each file needs. Sends no requests."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from enum import Enum, auto
from posixpath import basename
from typing import NamedTuple

from connector.errors import Refused
from connector.models import Json
from connector.ragflow.writes import RemoteDocument
from connector.sync import marks
from connector.sync.local_file import LocalFile
from connector.sync.marks import Marks, SyncedDocument
from connector.sync.scan import KeepReason, Scan
from connector.text import count, quote

_ALWAYS_ALLOWED_DELETIONS = 5  # Deleting more needs --force, if it is also over half of the synced documents.
_PORTABLE_ORIGIN_FIELDS = ("remote_host", "remote_path", "folder_name")  # These are the same in every checkout.


class Step(Enum):
    """The next thing to do for a file."""

    UPLOAD = auto()
    START = auto()  # Rename the uploaded document, write its marks and start its parse.
    WAIT = auto()  # Wait for the parse.
    FINISH = auto()  # Update the parsed document's metadata and name, and delete the documents that it replaces.
    ROLL_BACK = auto()  # After a failure, delete the new document and give the old document its name back.
    DELETE = auto()  # Delete the documents of a removed file.


class Policy(NamedTuple):
    """The choices that apply to every plan of one run."""

    link_base: str | None  # None keeps the link base that most documents have.
    force: bool  # Delete the documents of missing files even if the scan has a reason to keep them.
    new_origin_paths: Container[str]  # Files whose marks must record this folder's origin, even if they are unchanged.


class Plan:
    """Pairs each file with its documents in one listing. A plan does not change after it is built.

    A file has several documents while it is being replaced. They are ordered oldest first, by generation and then by
    id, so that concurrent runs agree on which is the newest.
    """

    def __init__(self, scan: Scan, listing: Sequence[RemoteDocument], policy: Policy) -> None:
        synced = marks.synced_documents(listing, scan.name)
        if policy.link_base is None:
            policy = policy._replace(link_base=_most_common_link_base(synced))
        self.scan = scan
        self.policy = policy
        self.taken_names = frozenset(remote.info.name for remote in listing)
        self.document_ids = {document.id for document in synced}
        self._origin = marks.origin_fields(scan.origin)

        by_path_hash: dict[str, list[SyncedDocument]] = defaultdict(list)
        for document in sorted(synced, key=lambda document: (document.generation, document.id)):
            by_path_hash[document.path_hash].append(document)
        self._synced_path_count = len(by_path_hash)
        # The documents of each file that can be uploaded.
        self.documents = {path: by_path_hash.pop(marks.short_hash(path), []) for path in scan.files}
        missing = {documents[0].path: documents for documents in by_path_hash.values()}
        # Paths that were synced before but are now skipped or unreadable. Their documents are kept.
        self.not_uploadable = {path for path in missing if scan.is_skipped_or_failed(path)}
        # The documents to delete, by the path of their removed file.
        self.removed = {path: documents for path, documents in missing.items() if path not in self.not_uploadable}
        self._detect_moves(same_name=True)
        self._detect_moves(same_name=False)
        self.kept = Counter[KeepReason]()  # How many missing files keep their documents, for each reason.
        if not policy.force:
            self._cancel_unsafe_deletions()

    def deletions(self) -> list[str]:
        """Return the removed paths that count as deletions."""
        return list(filter(self.is_deletion, self.removed))

    def is_deletion(self, removed_path: str) -> bool:
        """Return whether the path loses a real document, not just an unmarked upload from an interrupted run."""
        return not all(document.is_unmarked_upload for document in self.removed[removed_path])

    def step(self, file: LocalFile) -> Step | None:
        """Return the file's next step, or None if the file is synced.

        Only the newest document can be kept, even if an older one matches the file. Otherwise two concurrent runs
        could each delete the document that the other run keeps.
        """
        documents = self.documents[file.path]
        if not documents:
            return Step.UPLOAD
        newest = documents[-1]
        if not newest.matches(file) or self.parse_failure(file, newest):
            return Step.UPLOAD
        if not newest.remote.parse_started:
            return Step.START
        if not newest.is_parsed:
            return Step.WAIT
        needs_rename = newest.name != unique_name(file, self.taken_names, newest)
        if len(documents) > 1 or needs_rename or self.metadata_update(file):
            return Step.FINISH
        return None

    def parse_failure(self, file: LocalFile, document: SyncedDocument) -> str:
        """Return the reason why the document's parse counts as failed, or an empty string.

        RAGFlow reports no error for a scanned page or garbled text. A parse that finds no text therefore counts as
        failed if the file is not blank and another of its documents has text.
        """
        found_no_text = document.has_no_text and document.matches(file) and not file.blank
        if found_no_text and any(other.remote.info.chunk_count for other in self.documents[file.path]):
            return (
                "RAGFlow found no text in it, so its old text was kept; if it really has no text, delete its "
                "document in RAGFlow"
            )
        return f"RAGFlow could not parse it: {quote(document.parse_error, 300)}" if document.parse_error else ""

    def has_parsed_document(self, file: LocalFile) -> bool:
        return any(document.is_parsed for document in self.documents[file.path])

    def without_text(self) -> list[str]:
        """Return the synced paths that are not blank, but in which RAGFlow found no text."""
        return [
            path
            for path, file in self.scan.files.items()
            if not file.blank and not self.step(file) and self.documents[path][-1].has_no_text
        ]

    def change(self, file: LocalFile) -> str:
        """Classify the file for the report, as "unchanged", "moved", "updated" or "added"."""
        if self.step(file) is None:
            return "unchanged"
        if any(document.path_hash != marks.short_hash(file.path) for document in self.documents[file.path]):
            return "moved"
        return "updated" if self.has_parsed_document(file) else "added"

    def generation(self, file: LocalFile) -> int:
        """Return the highest generation among the file's documents, or 0 if there are none."""
        return max((document.generation for document in self.documents[file.path]), default=0)

    def metadata_update(self, file: LocalFile) -> Json | None:
        """Return the metadata to write to the file's newest document, or None if no write is needed."""
        *older, newest = self.documents[file.path]
        current = newest.remote.metadata
        if not older and not current:
            return None  # The metadata may be missing only from this listing. A write would then erase it.
        wanted = self.metadata(file, newest, older)
        return wanted if any(current.get(key) != value for key, value in wanted.items()) else None

    def metadata(self, file: LocalFile, document: SyncedDocument, older: Sequence[SyncedDocument] = ()) -> Json:
        """Return the document's complete metadata, including what users added to it and to the `older` documents."""
        user_metadata: Json = {}
        for source in (*older, document):
            user_metadata |= source.user_metadata
        return marks.metadata(self._marks(file, document), file, document, user_metadata)

    def missing_front_matter(self, file: LocalFile) -> list[str]:
        """Return the front matter keys that the newest document's marks name, but that its metadata lacks."""
        documents = self.documents[file.path]
        if not documents:
            return []
        newest = documents[-1]
        return [name for name in newest.front_matter_keys if name not in newest.remote.metadata]

    def check_deletions(self) -> None:
        """Refuse to delete most of the documents, because a wrong path or an empty mount is a likely cause."""
        deletions = len(self.deletions())
        if deletions > _ALWAYS_ALLOWED_DELETIONS and deletions > self._synced_path_count / 2:
            raise Refused(
                f"This would delete {deletions} of the folder's {count(self._synced_path_count, 'document')}, so "
                "nothing was changed. To delete them, run ragflow-mcp sync with --force."
            )

    def _marks(self, file: LocalFile, document: SyncedDocument) -> Marks:
        """Return the marks that the document should have.

        Existing marks keep their origin unless the policy says otherwise, so that a fresh checkout causes no writes.
        """
        changes: Json = {"link_base": self.policy.link_base}
        if document.marks:
            differs = any(getattr(document.marks, name) != self._origin[name] for name in _PORTABLE_ORIGIN_FIELDS)
            if file.path in self.policy.new_origin_paths and differs:
                changes |= self._origin
            return document.marks.model_copy(update=changes)
        moved_ids = [old.id for old in self.documents[file.path] if old.path_hash != document.path_hash]
        remote = document.remote
        return Marks(
            version=marks.VERSION,
            folder=self.scan.name,
            path=file.path,
            digest=document.digest,
            generation=document.generation,
            moved_from=moved_ids[-1] if moved_ids else None,
            default_parser=None if remote.parse_started else marks.short_hash(remote.parser_settings),
            **changes,
            **self._origin,
        )

    def _cancel_unsafe_deletions(self) -> None:
        """Keep the documents of missing files that may not really have been deleted."""
        for path in self.deletions():
            if reason := self.scan.keep_reason(path):
                self.kept[reason] += 1
                del self.removed[path]

    def _detect_moves(self, same_name: bool) -> None:
        """Match removed paths to files with the same content and, if `same_name` is set, the same base name.

        The documents of a moved file become the older documents of its new path. They are therefore kept until the
        new document has parsed.
        """

        def match_key(path: str, digest: str) -> tuple[str, str]:
            return digest, basename(path) if same_name else ""

        if not self.removed:
            return
        candidates = defaultdict(list)
        for file in self.scan.files.values():
            for digest in file.equivalent_digests:
                candidates[match_key(file.path, digest)].append(file.path)
        for old_path, old_documents in sorted(self.removed.items()):
            old = old_documents[-1]
            for path in candidates[match_key(old_path, old.digest)]:
                if all(_continues_move(document, old, path) for document in self.documents[path]):
                    self.documents[path] = self.removed.pop(old_path) + self.documents[path]
                    break


def unique_name(file: LocalFile, taken_names: Container[str], document: SyncedDocument | None = None) -> str:
    """Return the file's document name, with `./` prepended until no document other than `document` has that name."""
    own_name = document.name if document else None
    name = file.name
    while name in taken_names and name != own_name:
        name = f"./{name}"
    return name


def _continues_move(document: SyncedDocument, old: SyncedDocument, new_path: str) -> bool:
    """Return whether `document` was uploaded to replace `old`. If not, the file at `new_path` was not moved there."""
    if document.path_hash != marks.short_hash(new_path) or document.generation <= old.generation:
        return False
    return not document.is_parsed or (document.marks is not None and document.marks.moved_from == old.id)


def _most_common_link_base(documents: Sequence[SyncedDocument]) -> str:
    bases = Counter(document.marks.link_base for document in documents if document.marks)
    return bases.most_common(1)[0][0] if bases else ""
