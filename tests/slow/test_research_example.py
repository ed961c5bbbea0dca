"""Tests of examples/research.py on the demo backend, with and without a model."""

import json
import sys
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.harness import ROOT, run

QUESTION = "How often is the shaft seal replaced, and how soon must an alarm be acknowledged?"
SUPPORTED = {"text": "The seal is replaced every 6,000 hours.", "source": 1}
INVENTED = {"text": "The seal costs 40 euros.", "source": 1}
YES, NO = {"supported": True}, {"supported": False, "reason": "no price is given"}


async def research(*flags, question=QUESTION, **env):
    command = [sys.executable, ROOT / "examples/research.py"]
    return await run(question, "--demo", *flags, command=command, env={"OPENAI_MODEL": "", **env})


@pytest.fixture
async def model():
    """Serve an OpenAI-compatible endpoint that returns the replies in `script` in order, at 1,000 tokens each."""
    model = SimpleNamespace(script=[], prompts=[])

    async def complete(request):
        model.prompts.append((await request.json())["messages"][-1]["content"])
        if isinstance(model.script[0], web.Response):
            return model.script.pop(0)
        choice = {"message": {"role": "assistant", "content": json.dumps(model.script.pop(0))}, "finish_reason": "stop"}
        return web.json_response({"choices": [choice], "usage": {"total_tokens": 1000}})

    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    async with TestServer(app) as server:
        model.env = {"OPENAI_BASE_URL": str(server.make_url("/v1")), "OPENAI_API_KEY": "", "OPENAI_MODEL": "scripted"}
        yield model


def answer(out):
    return out.partition("Answer:\n")[2].partition("\n\n")[0]


async def test_without_a_model_the_answer_quotes_sentences():
    status, out, _ = await research()
    assert status == 0
    assert "not a model" in out
    assert "every 6,000 running hours" in answer(out)
    assert "within 15 minutes" in answer(out)
    assert "on-call.md" in out


async def test_an_unanswerable_question_is_searched_again_and_gets_no_answer():
    status, out, err = await research(question="Who painted the zebra, and who repaints it?")
    assert "retriever: not covered yet" in out
    assert (status, answer(out)) == (1, "")
    assert "support no answer" in err


async def test_an_unsupported_claim_is_sent_back(model):
    model.script = [{"searches": ["valve calibration"]}, {"searches": []}]
    model.script += [{"claims": [SUPPORTED, INVENTED]}, YES, NO, {"claims": [SUPPORTED]}]
    status, out, _ = await research(**model.env)
    assert (status, model.script) == (0, [])
    assert "retriever: searched 'valve calibration'" in out
    assert "verifier: rejected (no price is given): The seal costs 40 euros." in out
    assert json.loads(model.prompts[-1])["rejected"] == {INVENTED["text"]: NO["reason"]}
    assert json.loads(model.prompts[4])["passage"] == json.loads(model.prompts[2])["passages"]["1"]
    assert answer(out) == f"{SUPPORTED['text']} [1]"


async def test_a_writer_that_repeats_rejected_claims_runs_out_of_rounds(model):
    draft = {"claims": [SUPPORTED, INVENTED, {"text": "It is blue.", "source": 99}]}
    model.script = [{"searches": []}, draft, YES, NO, draft]
    _, out, _ = await research("--rounds", "2", **model.env)
    assert "Out of rounds" in out
    assert answer(out) == f"{SUPPORTED['text']} [1]"


async def test_the_token_limit_leaves_unverified_claims_out(model):
    model.script = [{"searches": []}, {"claims": [SUPPORTED, INVENTED]}, YES, YES]
    _, out, _ = await research("--tokens", "3000", **model.env)
    assert len(model.prompts) == 3
    assert "Out of tokens" in out
    assert answer(out) == f"{SUPPORTED['text']} [1]"


async def test_a_reply_in_prose_is_explained(model):
    model.script = ["Happy to help!"]
    status, _, err = await research(**model.env)
    assert status == 1
    assert "did not reply in the requested JSON" in err
    assert "Traceback" not in err


@pytest.mark.parametrize(
    ("body", "content_type", "cause"),
    [
        ("<html>Sign in</html>", "text/html", "Sign in"),
        ('{"error": "over quota"}', "application/json", "over quota"),
        ("{", "application/json", "Expecting"),
    ],
)
async def test_a_reply_that_is_not_a_completion_is_explained(model, body, content_type, cause):
    model.script = [web.Response(text=body, content_type=content_type)]
    status, _, err = await research(**model.env)
    assert status == 1
    assert cause in err
    assert "Check OPENAI_BASE_URL" in err
    assert "Traceback" not in err


async def test_a_wildcard_search_returns_no_passages(model):
    model.script = [{"searches": ["*"]}, {"searches": []}, {"claims": [SUPPORTED]}, YES]
    status, out, _ = await research(**model.env)
    assert status == 0
    assert "searched '*', 0 new" in out
