from tests.fake import faults
from tests.harness import connect, notes


async def test_the_default_reranker_lowers_the_default_threshold(ragflow):
    ragflow.account.add("Manuals").add("pump.md", ["pump"])
    ragflow.account.rerankers.append("other")
    async with connect(ragflow, rerank_id="msmarco-rerank@Local") as assistant:
        result = await assistant.search()
        assert (len(result["chunks"]), result["query_info"]["similarity_threshold"]) == (1, 0)
        assert await assistant.ids(rerank_id="other@Local", similarity_threshold=0.2) == []
    instance = "" if ragflow.version == "0.21.1" else "@lab"
    sent = [seen.body["rerank_id"] for seen in ragflow.sent("/retrieval")]
    assert sent == [f"msmarco-rerank{instance}@Local", f"other{instance}@Local"]


async def test_a_short_name_is_completed_or_the_id_format_is_explained(ragflow):
    ragflow.account.add("Manuals").add("pump.md", ["pump"])
    async with connect(ragflow) as assistant:
        if ragflow.version == "0.21.1":
            assert "as name@Provider" in await assistant.error(question="pump", rerank_id="msmarco-rerank")
            return
        assert await assistant.ids(rerank_id="MSMARCO-rerank")
        for wrong in ("marco", "marco@Local"):
            assert "one of: “msmarco-rerank@lab@Local”" in await assistant.error(question="pump", rerank_id=wrong)


async def test_a_short_name_is_completed_from_the_model_list_of_0_24(backend):
    models = {"Local": {"llm": [{"name": "msmarco-rerank", "type": "rerank"}, {"name": "chat", "type": "chat"}]}}
    backend.faults.append(
        faults.on("/models", faults.reply({"code": 404, "message": "Not Found: /api/v1/models"}, 404))
    )
    backend.faults.append(faults.on("/my_llms", faults.reply({"code": 0, "data": models})))
    async with connect(backend) as assistant:
        assert await assistant.ids(rerank_id="msmarco-rerank")
        assert (await assistant.error(question="pump", rerank_id="chat")).endswith("one of: “msmarco-rerank@Local”.")


async def test_a_search_is_retried_without_a_default_reranker_that_fails(backend):
    failure = faults.reply({"code": 100, "message": "Exception('rerank model: input is longer than 512 tokens')"})
    backend.faults.append(faults.on("/retrieval", failure, when=lambda seen: "rerank_id" in seen.body))
    async with connect(backend, rerank_id="msmarco-rerank@Local") as assistant:
        result = await assistant.search()
        turned_off = await assistant.search(rerank_id="none")
        asked_for = await assistant.error(question="pump", rerank_id="msmarco-rerank@Local")
    assert result["chunks"] == turned_off["chunks"] != []
    assert "not reranked" in notes(result)
    assert "longer than 512 tokens" in notes(result)
    assert "notes" not in turned_off
    assert asked_for.endswith('pass rerank_id="none".')


async def test_a_reranker_never_gets_more_than_64_texts(ragflow):
    ragflow.account.add("Manuals").add("pump.md", [f"pump {number}" for number in range(200)])
    async with connect(ragflow, rerank_id="msmarco-rerank@Local") as assistant:
        ids = await assistant.ids(page_size=100, max_bytes=100_000)
    assert len(ids) == (32 if ragflow.version == "0.21.1" else 64)
    sent = [(seen.body["page_size"], seen.body["rerank_candidates_count"]) for seen in ragflow.sent("/retrieval")]
    assert sent == [(32, 64), (64, 64)]
