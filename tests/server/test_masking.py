"""Secrets in results. The samples are put together here, so that no scanner takes this file for a leak."""

import json

import aiohttp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from connector.server.masking import MASK, mask
from tests.fake import KEY
from tests.harness import connect, sidecar

RANDOM = "q7Zt0Lm2Xc9Vb4Nn1Kj8Hg5Fd3Sa6PwQe" * 3
AWS_KEY = "AKIA" + "IOSFODNN7EXAMPLE"
BEGIN, END = (f"-----{word} RSA PRIVATE " + "KEY-----" for word in ("BEGIN", "END"))
SECRETS = [
    ("Use {}.", AWS_KEY),
    ("id:\n{}\nnext", AWS_KEY),
    ("aws_secret_access_key = {}", "wJalrXUtnFEMI/K7MDENG/" + "bPxRfiCYEXAMPLEKEY"),
    ("aws configure set aws_secret_access_key {} now", RANDOM[:40]),
    ('{{"api_key": "{}"}}', RANDOM[:32]),
    ("git push with {}.", "ghp_" + RANDOM[:36]),
    ("{}", f"github_pat_{RANDOM[:22]}_{RANDOM[:59]}"),
    ("{} posts", "xoxb-" + "1234567890-" + RANDOM[:24]),
    ("'{}'", "npm_" + RANDOM[:36]),
    ("key\n{}", "sk-proj-" + RANDOM[:48]),
    ("?key={}&q=1", "AIza" + RANDOM[:35]),
    ("Bearer {}", f"eyJ{RANDOM[:30]}.eyJ{RANDOM[:40]}.{RANDOM[:43]}"),
    ("HEROKU_ID = '{}'", "12345678-ABCD-ABCD-ABCD-1234567890AB"),
    (BEGIN + "{}" + END, f"\n{RANDOM[:64]}\n{RANDOM[:10]}==\n"),
    (BEGIN + "{}\nThe chunk ends here.", f"\n{RANDOM[:64]}\n{RANDOM[:30]}"),
    ("[…]\n{}\n[…]", RANDOM[:64]),
]


@pytest.mark.parametrize(("around", "secret"), SECRETS, ids=range(len(SECRETS)))
def test_a_secret_goes_and_its_surroundings_stay(around, secret):
    assert mask(around.format(secret)) == around.format(MASK)
    assert json.loads(mask(json.dumps(around.format(secret)))) == around.format(MASK)


@pytest.mark.parametrize(
    "text",
    [
        f"A key file starts with {BEGIN} and then has its lines.",
        "token = fetch_oauth2_token_for_user(name); live_migration_uses_hf_hub_download_cache",
        f"sha256 {'0123456789abcdef' * 4}, commit {'ab12' * 10}",
        '{"document_keyword":"risk-assessment-for-the-Hamburg-warehouse-2025.md","id":"0123456789abcdef"}',
        f"Secret {'0a' * 16}",
    ],
)
def test_ordinary_text_stays(text):
    assert mask(text) == text


@given(st.lists(st.sampled_from([BEGIN, END, '"', "\\", "\n", "\0", *(part for pair in SECRETS for part in pair)])))
def test_json_stays_json_and_does_not_grow(parts):
    text = json.dumps({"content": "".join(parts), "id": "kept"})
    assert json.loads(mask(text))["id"] == "kept"
    assert len(mask(text)) <= len(text)


@pytest.mark.parametrize("format", ["json", "compact", "markdown", "full"])
async def test_every_format_is_masked_when_asked(backend, format):
    backend.account.add("Cloud").add("aws.md", [f"Bucket login: {AWS_KEY}"])
    async with connect(backend, format=format) as assistant:
        assert AWS_KEY in await assistant.text(question="bucket")
    async with connect(backend, format=format, mask_secrets=True) as assistant:
        assert f"Bucket login: {MASK}" in await assistant.text(question="bucket")


async def test_other_tools_errors_and_resources_are_masked(backend):
    backend.account.add("Cloud").add("aws.md", [f"Bucket login: {AWS_KEY}"])
    async with connect(backend, tools="read", mask_secrets=True) as assistant:
        assert MASK in await assistant.text("read", document_id="aws.md")
        assert MASK in await assistant.error(question="bucket", dataset_ids=AWS_KEY)
        assert MASK in (await assistant.client.read_resource("ragflow://documents/Cloud/aws.md")).contents[0].text


async def test_the_servers_own_secrets_never_show(backend):
    backend.account.add("Notes").add("setup.md", [f"Gateway in production: {KEY} and {RANDOM[:20]}"])
    async with connect(backend, headers=f"X-Secret={RANDOM[:20]},X-Stage=production") as assistant:
        assert f"Gateway in production: {MASK} and {MASK}" in await assistant.text(question="gateway")


@pytest.mark.parametrize("format", ["json", "compact", "markdown", "full"])
async def test_a_header_value_is_masked_however_it_is_spelt(backend, format):
    quoted, start = f'a"b\\{RANDOM[:12]}', RANDOM[12:24]
    backend.account.add("Notes").add("setup.md", [f"Gateway {quoted} {start}-longer {RANDOM[5:19]} ends"])
    headers = f"X-A={quoted},X-B={start},X-C={start}-longer,X-D=Basic {RANDOM[5:19]}"
    async with connect(backend, headers=headers, format=format) as assistant:
        assert f"Gateway {MASK} {MASK} {MASK} ends" in await assistant.text(question="gateway")


async def test_a_callers_own_key_is_masked(backend):
    backend.account.add("Notes").add("setup.md", [f"Gateway key {KEY}"])
    call = {"name": "ragflow_retrieval", "arguments": {"question": "gateway"}}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    headers = {"Authorization": f"Bearer {KEY}", "Accept": "application/json, text/event-stream"}
    async with sidecar({"RAGFLOW_BASE_URL": backend.url}) as server, aiohttp.ClientSession() as session:
        reply = await session.post(f"{server.url}/mcp", json=body, headers=headers)
        assert f"Gateway key {MASK}" in await reply.text()


@pytest.mark.parametrize("shift", range(0, 40, 3))
def test_a_long_text_is_masked_throughout(shift):
    line = f"key {AWS_KEY} and so on. "
    assert mask(" " * shift + line * 4000) == " " * shift + line.replace(AWS_KEY, MASK) * 4000


async def test_a_long_result_is_masked(backend):
    backend.account.add("Cloud").add("aws.md", [f"Bucket login: {AWS_KEY}. " * 3000])
    async with connect(backend, format="full", mask_secrets=True) as assistant:
        (chunk, *_) = (await assistant.search("bucket"))["chunks"]
    assert chunk["content"].count(MASK) == 3000
