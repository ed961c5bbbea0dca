"""The writes of each step. Their order is what lets a kill fall between any two of them."""

import asyncio
from collections.abc import Container, Sequence
from contextlib import suppress

from connector.errors import ConnectorError, KeyRejected, Missing, Refused
from connector.models import Json
from connector.ragflow.writes import Denied, Upload, Writer
from connector.sync import marks
from connector.sync.files import File
from connector.sync.marks import Copy
from connector.sync.plan import Plan
from connector.text import quote, to_json

_RESTORE_PAUSES = (0, 1, 3)  # In seconds, before each attempt.


class MetadataLost(Refused):
    def __init__(self, file: File, metadata: Json) -> None:
        super().__init__(
            f"RAGFlow refused the front matter of {quote(file.path, 200)}, and may have erased the document's "
            f"metadata, which could not be written back. Check it in RAGFlow. It had: {quote(to_json(metadata), 800)}"
        )


class Steps:
    """The writes that one plan calls for."""

    def __init__(self, writer: Writer, plan: Plan) -> None:
        self._writer = writer
        self._plan = plan

    async def upload(self, files: Sequence[File]) -> list[tuple[File, Copy]]:
        folder = self._plan.scan.name
        uploads = [
            Upload(marks.upload_name(folder, file, self._plan.generation(file) + 1), file.size, file.blocks)
            for file in files
        ]
        copies = [marks.recognise(stored, folder) for stored in await self._writer.upload(uploads)]
        by_path = {marks.key(file.path): file for file in files}
        return [(by_path[copy.path_key], copy) for copy in copies if copy]

    async def mark(self, file: File, copy: Copy) -> bool:
        """Name and mark a new copy. Returns whether another run has asked for its parse meanwhile.

        The name must come first: 0.21 keeps in its hits the name that a document had while it was parsed, and 1.x
        allows no update during a parse.
        """
        plan = self._plan
        for old in plan.copies[file.path]:
            if old.id != copy.id and old.name == file.name:
                with suppress(Missing):  # It is being parsed on 1.x, or has gone. `finish` mends the name.
                    await self._update(old, {"name": plan.free_name(file)})
        return await self._set_metadata(file, copy, plan.metadata(file, copy), name=plan.free_name(file, copy))

    async def parse(self, file: File, copy: Copy) -> None:
        """Ask for the parse of a new copy, with the parser settings that someone gave the old one."""
        customized = [old for old in self._plan.copies[file.path] if old.id != copy.id and old.has_own_parser]
        if customized and customized[-1].stored.parser != copy.stored.parser:
            await self._writer.copy_parser(customized[-1].stored, copy.stored)
        await self._writer.parse(copy.id)

    async def finish(self, file: File) -> None:
        *older, newest = self._plan.copies[file.path]
        if metadata := self._plan.new_metadata(file):
            await self._set_metadata(file, newest, metadata)
        if any(not copy.stored.document.enabled for copy in older):
            await self._update(newest, {"enabled": 0})
        await self.delete(older)
        await self._restore_name(file, newest)

    async def withdraw(self, file: File, broken_ids: Container[str]) -> None:
        """Delete the copies that will never parse, and give the old one its name back."""
        copies = self._plan.copies[file.path]
        useless = [
            copy
            for copy in copies
            if self._plan.failure(file, copy) or copy.id in broken_ids or (copy.holds(file) and copy.idle)
        ]
        if copies and copies[0] in useless and copies[0].has_settings:
            useless.remove(copies[0])  # It failed when someone parsed it again. Its successor inherits its settings.
        await self.delete(useless)
        left = [copy for copy in copies if copy not in useless]
        if left and left[-1].path_key == marks.key(file.path):
            await self._restore_name(file, left[-1])

    async def delete(self, copies: Sequence[Copy]) -> None:
        await self._writer.delete([copy.id for copy in copies])
        self._plan.names -= {copy.name for copy in copies}

    async def _set_metadata(self, file: File, copy: Copy, metadata: Json, **changes: str) -> bool:
        """Write the metadata, less any front matter that RAGFlow refuses.

        RAGFlow fixes a key's type at its first use. It refuses text under a key that held a date or a number, and then
        erases the document's metadata.
        """
        new_keys = [name for name in file.front_matter if name in metadata and name not in copy.stored.metadata]
        try:
            return await self._update(copy, {**changes, "meta_fields": metadata})
        except ConnectorError as error:
            if not new_keys or isinstance(error, Denied | KeyRejected):
                raise
        accepted = {name: value for name, value in metadata.items() if name not in new_keys}
        started = await self._restore_metadata(file, copy, {**changes, "meta_fields": accepted})
        for name in new_keys:
            try:
                await self._update(copy, {"meta_fields": accepted | {name: metadata[name]}})
                accepted[name] = metadata[name]
            except ConnectorError:
                await self._restore_metadata(file, copy, {"meta_fields": accepted})
        return started

    async def _restore_metadata(self, file: File, copy: Copy, changes: Json) -> bool:
        """Write the metadata back. Retry if people added some, since RAGFlow may have erased the only record of it."""
        if not copy.added_metadata:
            return await self._update(copy, changes)
        for pause in _RESTORE_PAUSES:
            await asyncio.sleep(pause)
            with suppress(ConnectorError):
                return await self._update(copy, changes)
        raise MetadataLost(file, copy.added_metadata)

    async def _restore_name(self, file: File, copy: Copy) -> None:
        name = self._plan.free_name(file, copy)
        if name != copy.name:
            await self._update(copy, {"name": name})

    async def _update(self, copy: Copy, changes: Json) -> bool:
        name = changes.get("name", copy.name)
        self._plan.names.add(name)  # Before the reply, so that no other file picks it.
        started = await self._writer.update(copy.id, changes)
        if name != copy.name:
            self._plan.names.discard(copy.name)
        return started
