"""The fake RAGFlow with the route that serves a document's original file."""

from aiohttp import web

from tests.fake.server import FakeRagflow, failure


def upload(dataset, name, content):
    """Add a document with this content, replacing any document of the same name."""
    data = content.encode() if isinstance(content, str) else content
    dataset.documents[:] = [document for document in dataset.documents if document.name != name]
    document = dataset.add(name)
    document.data, document.size = data, len(data)
    return document


class ServesFiles(FakeRagflow):
    user = "ann"  # The user who owns the API keys.

    def routes(self):
        return [*super().routes(), web.get("/api/v1/datasets/{dataset}/documents/{document}", self._download)]

    def downloads(self):
        """Return the document id of each download request."""
        paths = (seen.path.partition("/documents/")[2] for seen in self.requests if seen.method == "GET")
        return [path for path in paths if path and "/" not in path]

    async def _download(self, request):
        dataset = self.dataset_of(request)
        if self.version == "0.21.1" and dataset.owner != self.user:
            raise failure(102, f"You do not own the dataset {dataset.id}.")
        wanted = request.match_info["document"]
        document = next((document for document in dataset.documents if document.id == wanted), None)
        if document is None:
            if self.version == "1.0":
                raise self.missing("documents_unknown_id")
            old = self.version == "0.21.1"
            raise failure(102, f"The dataset not own the document {wanted}." if old else "document not found")
        if not document.data:
            if self.version == "1.0":
                raise failure(500, "Failed to download document")
            raise failure(102, "This file is empty.")
        return web.Response(body=document.data, headers={"Content-Disposition": "attachment; filename=file.py"})
