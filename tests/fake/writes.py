"""A fake RAGFlow that also has the routes that write, with the quirks of each version.

Each paragraph of an uploaded file becomes a chunk, unless the file contains one of these words:

- CORRUPT: the parse request fails. On 1.0, the parse itself fails.
- UNPARSABLE: the parse fails.
- ENDLESS: the parse never ends.
- HUGE: the parse ends as done, with an error and no chunks. On 1.0, it fails.
- SCANNED: the parse ends as done, with no chunks.
"""

import asyncio
import copy
import itertools
import re
import unicodedata
from collections import Counter
from pathlib import PurePosixPath

from aiohttp import web

from tests.fake import rows
from tests.fake.account import Account, Chunk, make_id
from tests.fake.server import Failure, FakeRagflow, failure, ok

_PARSED = "md txt csv json jsonl html htm docx xlsx pdf py js ts java c cpp h cs go kt php sh sql"
_ACCEPTED = f"{_PARSED} yml xml ini"
_NAME_BYTES = 255
_STRICT_PARSER_SETTINGS = {"chunk_token_num", "delimiter", "layout_recognize", "ext"}
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_REASONS = {"UNPARSABLE": "file type not supported yet", "CORRUPT": "IndexError", "HUGE": "File size exceeds"}
TEAMMATE_KEY = "ragflow-TeammateKey0123456789"


def _suffix(name):
    return PurePosixPath(name).suffix.lower()[1:]


def _collation_key(name):
    """Drop case and accents, as MySQL does when it compares names."""
    return "".join(letter for letter in unicodedata.normalize("NFD", name.lower()) if not unicodedata.combining(letter))


def _split(values):
    return list(dict.fromkeys(part.strip() for value in values for part in re.split("[,;|]", value)))


class WritableRagflow(FakeRagflow):
    def __init__(self, version="0.27.0"):
        super().__init__(version)
        self.accounts[TEAMMATE_KEY] = teammate = Account()
        teammate.datasets = self.account.datasets
        self.uploads = []  # The (name, bytes) of each request's files.
        self.parse_listings = 1  # How many listings show a document as parsing.
        self.queue_listings = 0  # How many listings show a document as queued first. Only 1.0 has this state.
        self.has_pipeline = False
        self.lists_metadata = lambda document: True  # Return False to simulate a search engine that is down.
        self._date_keys = {}  # Whether each metadata key first held a date.
        self.folders = Counter()  # The number of folders in the file manager, by dataset name.
        self._parsing = {}  # Maps each document that is being parsed to the number of listings until it is done.
        self._serial = itertools.count()

    def routes(self):
        dataset = "/api/v1/datasets/{dataset}"
        methods = {"0.21.1": ["PUT"], "0.27.0": ["PUT", "PATCH"], "1.0": ["PATCH"]}[self.version]
        only_1_0 = [
            web.post(f"{dataset}/documents/parse", self._parse),
            web.post(f"{dataset}/documents/stop", self._stop),
        ]
        return [
            *(only_1_0 if self.version == "1.0" else ()),
            *super().routes(),
            web.post("/api/v1/datasets", self._create_dataset),
            web.delete("/api/v1/datasets", self._delete_datasets),
            web.post(f"{dataset}/documents", self._upload),
            web.delete(f"{dataset}/documents", self._delete),
            web.post(f"{dataset}/chunks", self._parse),
            web.post("/api/v1/documents/ingest", self._ingest),
            *(web.route(method, f"{dataset}/documents/{{document}}", self._update) for method in methods),
        ]

    @property
    def writes(self):
        return [seen for seen in self.requests if seen.method != "GET" and not seen.path.endswith("/retrieval")]

    def end_parses(self):
        for document in list(self._parsing):
            self._end_parse(document)

    async def _documents(self, request):
        for document in list(self._parsing):
            self._parsing[document] -= 1
            if self._parsing[document] < 0:
                self._end_parse(document)
            elif document.state == "SCHEDULED" and self._parsing[document] < self.parse_listings:
                document.state = "RUNNING"
        return await super()._documents(request)

    def document_row(self, document):
        return super().document_row(document) | ({} if self.lists_metadata(document) else {"meta_fields": {}})

    async def _create_dataset(self, request):
        body, account = await request.json(), self.account_of(request)
        if self.version == "1.0" and "parse_type" not in body:
            raise failure(102, "parse_type is required")
        if self.version != "1.0" and "parser_id" in body:
            raise failure(101, "Field: <parser_id> - Message: <Extra inputs are not permitted>")
        if len(name := body["name"]) > 128 and self.version == "1.0":
            raise failure(102, f"Dataset name length is {len(name)} which is large than 128")
        if len(name) > 128:
            raise failure(101, "Field: <name> - Message: <String should have at most 128 characters>")
        taken = {_collation_key(dataset.name) for dataset in account.datasets}
        if _collation_key(name) in taken:
            if self.version == "0.21.1":
                raise failure(103, f"Dataset name '{name}' already exists")
            name = next(new for n in itertools.count(1) if _collation_key(new := f"{name}({n})") not in taken)
        return ok(rows.dataset(account.add(name, account.default_embedding_model), self.version))

    async def _delete_datasets(self, request):
        ids, datasets = (await request.json()).get("ids"), self.account_of(request).datasets
        everything = ids is None and self.version == "0.21.1"
        datasets[:] = [dataset for dataset in datasets if not everything and dataset.id not in (ids or ())]
        return ok(None)

    async def _upload(self, request):
        dataset = self.dataset_of(request)
        files = [(part.filename, bytes(await part.read())) async for part in await request.multipart()]
        self.uploads.append(files)
        if any(len(name.encode()) > _NAME_BYTES for name, _ in files):
            raise failure(101, "File name must be 255 bytes or less.")
        if not self.folders[dataset.name]:
            await asyncio.sleep(0.01)  # RAGFlow has a race between looking the folder up and creating it.
            self.folders[dataset.name] += 1
        elif self.folders[dataset.name] > 1 and self.version == "0.27.0":
            raise failure(100, "OperationalError('Attempting to close database while transaction is open.')")
        stored, errors = [], []
        for name, data in files:
            if _suffix(name) not in _ACCEPTED.split():
                errors.append(f"{name}: This type of file has not been supported yet!")
                continue
            document = dataset.add(self._unique_name(dataset, name))
            document.id, document.location = make_id("upload", next(self._serial)), document.name
            document.state, document.data, document.size = "UNSTART", data, len(data)
            document.parser_config = copy.deepcopy(dataset.parser_config)
            stored.append(rows.document(document, self.version))
        if errors:
            data = {} if self.version == "0.21.1" or not stored else {"data": stored}
            raise Failure(web.json_response({"code": 500, "message": "\n".join(errors), **data}))
        return ok(stored)

    def _unique_name(self, dataset, name):
        path = PurePosixPath(name)
        compared = str if self.version == "1.0" else _collation_key
        taken = {compared(document.name) for document in dataset.documents}
        numbered = (f"{path.stem}({number}){path.suffix}" for number in itertools.count(1))
        candidates = itertools.chain([path.name if self.version == "1.0" else name], numbered)
        return next(candidate for candidate in candidates if compared(candidate) not in taken)

    async def _update(self, request):
        if self.account_of(request) is not self.account:
            raise (
                failure(108, "Permission denied")
                if self.version == "1.0"
                else failure(102, "you don't own the dataset")
            )
        body, document = await request.json(), self.document_of(request)
        if self.version == "1.0" and document.state in ("SCHEDULED", "RUNNING"):
            raise failure(102, "The document is being parsed and cannot be updated")
        if self.version == "0.21.1" and "meta_fields" in body:  # Stored even if the update is refused.
            document.metadata = body["meta_fields"]
        if (name := body.get("name", document.name)) != document.name:
            self._check_name(document, name)
        settings = dict(body.get("parser_config", {}))
        if self.version == "0.27.0" and (extra := set(settings) - _STRICT_PARSER_SETTINGS):
            raise failure(102, f"Field: <parser_config.{min(extra)}> - Message: <Extra inputs are not permitted>")
        if "meta_fields" in body:
            document.metadata = self._indexed(document, body["meta_fields"])
        document.parser_config |= settings | (settings.get("ext", {}) if self.version == "0.27.0" else {})
        if body.get("chunk_method", document.chunk_method) != document.chunk_method:
            document.chunk_method, document.state, document.chunks = body["chunk_method"], "UNSTART", []
        document.name = name
        document.enabled = bool(body.get("enabled", document.enabled))
        for chunk in document.chunks:
            chunk.available = document.enabled
        document.touch()
        if self.version == "0.21.1" and "enabled" in body:
            return ok(True)
        return ok(rows.document(document, self.version) | {"meta_fields": None})

    def _check_name(self, document, name):
        if len(name.encode()) > _NAME_BYTES:
            raise failure(101, "File name must be 255 bytes or less.")
        if _suffix(name) != _suffix(document.name):
            raise failure(101, "The extension of file can't be changed")
        if any(other.name == name for other in document.dataset.documents):
            raise failure(102, "Duplicated document name in the same dataset.")
        if max(map(ord, name)) > 0xFFFF:
            raise failure(100, "OperationalError(3988, 'Conversion from collation utf8mb4_0900_ai_ci impossible')")

    def _indexed(self, document, metadata):
        """Return the metadata as the search engine stores it. 0.21.1 stores it unchanged in its database."""
        if self.version == "0.21.1":
            return metadata
        for value in metadata.values():
            if not all(isinstance(item, str | int | float) for item in (value if isinstance(value, list) else [value])):
                raise failure(102, f"The type is not supported: {value}")
        for key, value in metadata.items():
            is_date = bool(_DATE.fullmatch(str(value)))
            if self._date_keys.setdefault(key, is_date) and not is_date:
                document.metadata = {}
                raise failure(102, "Failed to update metadata")
        return {key: _split(value) if isinstance(value, list) else value for key, value in metadata.items()}

    async def _parse(self, request):
        if self.has_pipeline:
            raise failure(
                101, "Datasets configured with an ingestion pipeline cannot be parsed. Use `/documents/ingest`."
            )
        return self._queue(self.dataset_of(request).documents, (await request.json()).get("document_ids"))

    async def _ingest(self, request):
        documents = [document for dataset in self.account.datasets for document in dataset.documents]
        return self._queue(documents, (await request.json())["doc_ids"])

    def _queue(self, documents, ids):
        if not ids:
            raise failure(102, "`document_ids` is required")
        for document in [self.one(documents, id, "documents_unknown_id") for id in ids]:
            is_queued = self._parsing.get(document) == self.parse_listings
            is_active = document.state in ("SCHEDULED", "RUNNING")
            if is_active and not (is_queued and self.version == "0.21.1"):  # 0.21.1 checks progress, not state.
                raise failure(102, "Can't parse document that is currently being processed")
            document.state, document.chunks, document.progress_msg = "RUNNING", [], ""
            document.touch()
            if b"CORRUPT" in document.data and self.version != "1.0":
                raise failure(100, "IndexError('list index out of range')")
            document.progress_msg = "\n15:19:43 Task has been received."
            document.parsed_as = document.name
            if b"ENDLESS" not in document.data:
                self._parsing[document] = self.parse_listings
                if self.version == "1.0" and self.queue_listings:
                    document.state, document.progress_msg = "SCHEDULED", ""
                    self._parsing[document] += self.queue_listings
        return ok(None)

    def _end_parse(self, document):
        del self._parsing[document]
        text = document.data.decode(errors="replace")
        document.state = "DONE"
        if self.version == "1.0" and (reason := next((_REASONS[word] for word in _REASONS if word in text), None)):
            document.state, document.progress_msg = "FAIL", f"\nTask failed: {reason}"
        elif "UNPARSABLE" in text or _suffix(document.name) not in _PARSED.split():
            document.state = "FAIL"
            document.progress_msg += "\n15:19:44 [ERROR][Exception]: file type not supported yet"
        elif "HUGE" in text:
            document.progress_msg += "\n15:27:08 Page(1~100000000): [ERROR]File size exceeds( <= 128Mb )"
        elif "SCANNED" not in text:
            paragraphs = filter(None, map(str.strip, re.split(r"\n\s*\n", text)))
            document.chunks = [Chunk(document, part, [[i + 1, i, i, i, i]]) for i, part in enumerate(paragraphs)]
        document.touch()

    async def _stop(self, request):
        documents = {document.id: document for document in self.dataset_of(request).documents}
        ids = (await request.json())["document_ids"]
        if unknown := set(ids) - set(documents):
            raise failure(100, f"Documents not found: {sorted(unknown)}")
        for document in (documents[id] for id in ids if documents[id].state == "RUNNING"):
            self._parsing.pop(document, None)
            document.state = "STOPPING"
            asyncio.get_running_loop().call_later(0.05, setattr, document, "state", "CANCEL")
        return ok({"success_count": len(ids)})

    async def _delete(self, request):
        dataset, ids = self.dataset_of(request), (await request.json()).get("ids")
        known = {document.id for document in dataset.documents}
        if self.version == "0.21.1":
            ids = ids or known
        elif not ids:
            raise failure(102, "should either provide doc ids or set delete_all(true)")
        elif len(set(ids)) < len(ids):
            raise failure(101, "Duplicate ids")
        unknown = set(ids) - known
        if self.version == "1.0":
            active = {document.id for document in dataset.documents if document.state in ("RUNNING", "STOPPING")}
            ids = set(ids) - active
        if self.version == "0.21.1" or not unknown:
            dataset.documents[:] = [document for document in dataset.documents if document.id not in ids]
        if unknown:
            raise failure(102, f"Documents not found: {sorted(unknown)}")
        return ok({"deleted": len(ids)})
