"""Helpers that sync a temporary folder to a writable fake RAGFlow."""

import sys
from contextlib import asynccontextmanager, suppress
from pathlib import PurePath

from connector import settings
from connector.ragflow import Connector, Ragflow
from connector.sync.credentials import Credentials
from connector.sync.run import Options, sync
from connector.sync.scan import scan
from tests.fake.writes import WritableRagflow
from tests.harness import ROOT, connect, variables

SHORT_TIMEOUT = {"timeout": 0.75}  # The pauses between retries and the stall limit scale with the timeout.
# RAGFlow treats readme.md and README.md as the same name. So do Windows and macOS, where both files cannot exist.
OTHER_CASE = "readme.md" if sys.platform == "linux" else "other.md"


class Site:
    """A local folder, and the fake RAGFlow that it is synced to."""

    def __init__(self, backend, folder):
        self.backend = backend
        self.folder = folder

    def write(self, files):
        """Write each path's text or bytes. None removes the file and, as git does, any folder that becomes empty."""
        for path, content in files.items():
            target = self.folder / path
            if content is None:
                target.unlink()
                with suppress(OSError):
                    for parent in PurePath(path).parents[:-1]:
                        (self.folder / parent).rmdir()
            else:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content if isinstance(content, bytes) else content.encode())

    async def sync(self, env=None, **options):
        loaded = settings.load({}, variables(self.backend, **(env or {})), ROOT / "tests")
        connector = Connector(loaded)
        try:
            ragflow = Ragflow(connector, loaded.api_key)
            return await sync(ragflow, scan(self.folder, Credentials.of(ragflow)), Options(**options))
        finally:
            await connector.close()

    @property
    def documents(self):
        return [document for dataset in self.backend.account.datasets for document in dataset.documents]

    def document(self, name):
        (found,) = (document for document in self.documents if document.name == name)
        return found

    def texts(self):
        """Return each document's searchable text by its name."""
        texts = {document.name: "\n\n".join(chunk.content for chunk in document.chunks) for document in self.documents}
        assert len(texts) == len(self.documents)
        return texts

    def uploaded(self):
        return [data for files in self.backend.uploads for _, data in files]


async def assert_sync_writes_nothing(site, **options):
    before = len(site.backend.writes)
    report = await site.sync(**options)
    assert (site.backend.writes[before:], report.changes, report.is_synced) == ([], {}, True)


async def hits(site, question):
    async with connect(site.backend) as assistant:
        return await assistant.files(question)


@asynccontextmanager
async def open_site(version, folder):
    """Yield a Site. Afterwards, check that no request had a form that could affect every document."""
    backend = await WritableRagflow(version).start()
    folder.mkdir()
    try:
        yield Site(backend, folder)
    finally:
        await backend.stop()
    for seen in backend.writes:
        assert "delete_all" not in seen.body
        assert seen.method != "DELETE" or seen.body["ids"]
        assert not seen.path.endswith("/chunks") or seen.body["document_ids"]
