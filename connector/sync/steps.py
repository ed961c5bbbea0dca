"""Send the writes for each step of a sync. `apply` decides which steps to take."""

import asyncio
from collections.abc import Container, Sequence
from contextlib import suppress

from connector.errors import ConnectorError, KeyRejected, Missing, Refused
from connector.models import Json
from connector.ragflow.writes import Denied, Upload, Writer
from connector.sync import marks
from connector.sync.local_file import LocalFile
from connector.sync.marks import SyncedDocument
from connector.sync.plan import Plan, unique_name
from connector.text import quote, to_json

_RESTORE_PAUSES = (0, 1, 3)  # Seconds before each attempt to write erased metadata back.


class MetadataLost(Refused):
    """RAGFlow may have erased metadata that a user added. The message contains that metadata."""

    def __init__(self, file: LocalFile, metadata: Json) -> None:
        super().__init__(
            f"RAGFlow refused the front matter of {quote(file.path, 200)}, and may have erased the document's "
            f"metadata, which could not be written back. Check it in RAGFlow. It had: {quote(to_json(metadata), 800)}"
        )


class Steps:
    """Sends the writes of one round. They are ordered so that the next run can resume after a kill at any point.

    The exception is metadata that RAGFlow erases when it refuses a write, until `_set_metadata` has restored it.
    """

    def __init__(self, writer: Writer, plan: Plan) -> None:
        self._writer = writer
        self._plan = plan
        self._taken_names = set(plan.taken_names)  # Follows this round's renames and deletions.

    async def upload(self, files: Sequence[LocalFile]) -> list[tuple[LocalFile, SyncedDocument]]:
        """Upload the files, and return each with its new document."""
        sync_name = self._plan.scan.name
        uploads = [
            Upload(marks.upload_name(sync_name, file, self._plan.generation(file) + 1), file.size, file.blocks)
            for file in files
        ]
        documents = marks.synced_documents(await self._writer.upload(uploads), sync_name)
        files_by_hash = {marks.short_hash(file.path): file for file in files}
        return [(files_by_hash[document.path_hash], document) for document in documents]

    async def mark(self, file: LocalFile, document: SyncedDocument) -> bool:
        """Rename a new document and write its marks. Return whether another run has already started its parse.

        The rename must come before the parse. On 0.21, hits keep the name that a document had when it was parsed,
        and 1.x allows no update during a parse.
        """
        for old in self._plan.documents[file.path]:
            if old.id != document.id and old.name == file.name:
                # This fails if the old document was deleted, or is parsing on 1.x. `finish` corrects the name later.
                with suppress(Missing):
                    await self._update(old, {"name": unique_name(file, self._taken_names)})
        name = unique_name(file, self._taken_names, document)
        return await self._set_metadata(file, document, self._plan.metadata(file, document), name=name)

    async def parse(self, file: LocalFile, document: SyncedDocument) -> None:
        """Start parsing a new document, with any parser settings that a user gave the old document."""
        customized = [
            old for old in self._plan.documents[file.path] if old.id != document.id and old.has_custom_parser_settings
        ]
        if customized and customized[-1].remote.parser_settings != document.remote.parser_settings:
            await self._writer.copy_parser_settings(customized[-1].remote, document.remote)
        await self._writer.parse(document.id)

    async def finish(self, file: LocalFile) -> None:
        """Pass the older documents' metadata and disabled state to the newest document, then delete them."""
        *older, newest = self._plan.documents[file.path]
        if metadata := self._plan.metadata_update(file):
            await self._set_metadata(file, newest, metadata)
        if any(not document.remote.info.enabled for document in older):
            await self._update(newest, {"enabled": 0})
        await self.delete(older)
        await self._restore_name(file, newest)

    async def roll_back(self, file: LocalFile, unqueued_ids: Container[str]) -> None:
        """Delete the file's documents that will never parse, and give the remaining document its name back."""
        documents = self._plan.documents[file.path]
        failed = [
            document
            for document in documents
            if self._plan.parse_failure(file, document)
            or document.id in unqueued_ids
            or (document.matches(file) and document.is_idle)
        ]
        # The oldest document can fail when a user parses it again. Keep it until a replacement inherits its settings.
        if documents and documents[0] in failed and documents[0].has_user_settings:
            failed.remove(documents[0])
        await self.delete(failed)
        remaining = [document for document in documents if document not in failed]
        if remaining and remaining[-1].path_hash == marks.short_hash(file.path):
            await self._restore_name(file, remaining[-1])

    async def delete(self, documents: Sequence[SyncedDocument]) -> None:
        await self._writer.delete([document.id for document in documents])
        self._taken_names -= {document.name for document in documents}

    async def _set_metadata(self, file: LocalFile, document: SyncedDocument, metadata: Json, **changes: str) -> bool:
        """Write the metadata without any front matter that RAGFlow refuses. Return whether the parse has started.

        RAGFlow fixes the type of a key when the key is first used. It refuses text under a key that held a date or a
        number, and then erases the document's metadata. After a refusal, the new keys are therefore tried one by one.
        """
        new_keys = [name for name in file.front_matter if name in metadata and name not in document.remote.metadata]
        try:
            return await self._update(document, {**changes, "meta_fields": metadata})
        except ConnectorError as error:
            if not new_keys or isinstance(error, Denied | KeyRejected):
                raise
        accepted = {name: value for name, value in metadata.items() if name not in new_keys}
        parse_started = await self._restore_metadata(file, document, {**changes, "meta_fields": accepted})
        for name in new_keys:
            try:
                await self._update(document, {"meta_fields": accepted | {name: metadata[name]}})
                accepted[name] = metadata[name]
            except ConnectorError:
                await self._restore_metadata(file, document, {"meta_fields": accepted})
        return parse_started

    async def _restore_metadata(self, file: LocalFile, document: SyncedDocument, changes: Json) -> bool:
        """Write erased metadata back. Retry if a user added some of it, because no other copy of that exists."""
        if not document.user_metadata:
            return await self._update(document, changes)
        for pause in _RESTORE_PAUSES:
            await asyncio.sleep(pause)
            with suppress(ConnectorError):
                return await self._update(document, changes)
        raise MetadataLost(file, document.user_metadata)

    async def _restore_name(self, file: LocalFile, document: SyncedDocument) -> None:
        name = unique_name(file, self._taken_names, document)
        if name != document.name:
            await self._update(document, {"name": name})

    async def _update(self, document: SyncedDocument, changes: Json) -> bool:
        """Update the document, and return whether its parse has started."""
        name = changes.get("name", document.name)
        self._taken_names.add(name)  # Reserve the name before the request, so that no concurrent job picks it.
        parse_started = await self._writer.update(document.id, changes)
        if name != document.name:
            self._taken_names.discard(document.name)
        return parse_started
