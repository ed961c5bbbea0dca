"""Resolving names and ids, and the suggestions for those that match nothing."""

from tests.harness import connect


async def test_a_mistyped_id_is_suggested(backend):
    for number in range(30):
        backend.account.add(f"Set {number}").add("a.md", ["pump"])
    dataset = backend.account.datasets[20]
    document = dataset.documents[0]
    async with connect(backend) as assistant:
        for typed in (dataset.id[:-1], dataset.id[:9] + dataset.id[10:], dataset.id[:12], f"{dataset.id}0".upper()):
            error = await assistant.error(question="pump", dataset_ids=typed)
            assert error.endswith(f"Nearest: “Set 19” (id {dataset.id}).")
        assert f"“a.md” (id {document.id})" in await assistant.error(question="pump", document_ids=document.id[1:])


async def test_documents_with_the_same_name_are_distinguished_by_their_datasets(backend):
    other = backend.account.add("Archive").add("pump.md", ["old"])
    async with connect(backend, tools="read") as assistant:
        error = await assistant.error("read", document_id="pump.md")
    assert f"{other.id} (in “Archive”)" in error
    assert "(in “Manuals”)" in error


async def test_a_name_without_its_extension_is_suggested_without_reading_a_long_list(backend):
    dataset = backend.account.add("Archive")
    for number in range(3000):
        dataset.add(f"report-{number}.pdf")
    async with connect(backend) as assistant:
        assert "Nearest: “report-25.pdf”" in await assistant.error(question="pump", document_ids="report-25")
        assert len(backend.requests) <= 6
        assert "Nearest: “report-2517.pdf”" in await assistant.error(question="pump", document_ids="reprot-2517.pdf")


async def test_a_reference_is_split_on_commas_only_if_it_matches_nothing(backend):
    backend.account.add("Archive").add("old.md", ["pump"])
    backend.account.add("Archive, Manuals").add("both.md", ["pump"])
    async with connect(backend, tools="read") as assistant:
        assert await assistant.files(dataset_ids="Manuals, Archive") == {"pump.md", "valve.md", "old.md"}
        assert await assistant.files(dataset_ids="Archive, Manuals") == {"both.md"}
        assert await assistant.files(document_ids="old.md, valve.md") == {"old.md", "valve.md"}
        assert "id “Gone”" in await assistant.error(question="pump", dataset_ids="Manuals, Gone")
        assert "Name one document" in await assistant.error("read", document_id="old.md, valve.md")
