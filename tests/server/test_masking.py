"""Masking secrets in results. Each sample is built from parts, so that secret scanners do not flag this file."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import MCPError

from connector.output.masking import MASK, Masker
from connector.settings import Settings
from connector.text import size, to_json
from tests.fake import KEY
from tests.harness import connect

FORMATS = ["json", "compact", "markdown", "full"]
MASKER = Masker(Settings(api_key=KEY, mask_secrets=True))
RANDOM = "q7Zt0Lm2Xc9Vb4Nn1Kj8Hg5Fd3Sa6PwQe" * 3
UUID = "12345678-ABCD-ABCD-ABCD-1234567890AB"
AWS_KEY = "AKIA" + "IOSFODNN7EXAMPLE"
BEGIN, END = (f"-----{word} RSA PRIVATE " + "KEY-----" for word in ("BEGIN", "END"))
NAMED_VALUES = [
    "api_key: `{}`",
    "Set `api_key` = `{}` first",
    "The `api_key` is `{}`.",
    "| api_key | {} |",
    "| `Password`            | `{}`   |",
    "<tr><td>API key</td><td class='v'><code>{}</code></td></tr>",
    "**Client secret:** {}",
    "token\t{}",
    "api_key：“{}”",
    "accessToken:\n  {}",
]
SECRETS = [
    ("Use {}.", AWS_KEY),
    ("id:\n{}\nnext", AWS_KEY),
    ('print("id:\\n{}")', AWS_KEY),
    ("?next=id%3D{}", AWS_KEY),
    ("密钥是{}。", AWS_KEY),
    ("aws_secret_access_key = {}", "wJalrXUtnFEMI/K7MDENG/" + "bPxRfiCYEXAMPLEKEY"),
    ("aws configure set aws_secret_access_key {} now", RANDOM[:40]),
    ('{{"api_key": "{}"}}', RANDOM[:32]),
    ("api_key={}", UUID),
    ("api_key: `{}`", f"{RANDOM[:12]}-{RANDOM[:12]}_{RANDOM[:12]}"),
    ("git push with {}.", "ghp_" + RANDOM[:36]),
    ("{}", f"github_pat_{RANDOM[:22]}_{RANDOM[:59]}"),
    ("{} posts", "xoxb-" + "1234567890-" + RANDOM[:24]),
    ("{} posts", "xoxa-" + "2-123456789-" + RANDOM[:24]),
    ('DISCORD_TOKEN = "{}"', f"{RANDOM[:24]}.{RANDOM[:6]}.{RANDOM[:38]}"),
    ('dropbox_auth = "{}"', "sl.u." + RANDOM),
    ('linkedin_secret = "{}"', f"WPL_AP1.{RANDOM[:16]}.{RANDOM[:6]}=="),
    ('linear_key = "{}"', RANDOM[:40]),
    ("id%3d{}", "ghp_" + RANDOM[:36]),
    ("\x1b[32m{}", "ghp_" + RANDOM[:36]),
    ("cut off: {}…", "ghp_" + RANDOM[:25]),
    ("key{}", AWS_KEY),
    ("{}", "LTAI" + RANDOM[:12]),
    ("{}", f"pk.eyJ{RANDOM[:30]}.{RANDOM[:22]}"),
    ("'{}'", "npm_" + RANDOM[:36]),
    ("STRIPE_{}", "sk_live_" + RANDOM[:24]),
    ("key\n{}", "sk-proj-" + RANDOM[:48]),
    ("?key={}&q=1", "AIza" + RANDOM[:35]),
    ("Bearer {}", f"eyJ{RANDOM[:30]}.eyJ{RANDOM[:40]}.{RANDOM[:43]}"),
    ("HEROKU_ID = '{}'", UUID),
    (BEGIN + "{}" + END, f"\n{RANDOM[:64]}\n{RANDOM[:10]}==\n"),
    (BEGIN + "{}" + END.removeprefix("-----END"), "\nXXXX\n-----END"),
    (BEGIN + "{}\nThe chunk ends here.", f"\n{RANDOM[:64]}\n{RANDOM[:30]}"),
    ("[…]\n{}\n[…]", RANDOM[:64]),
    *((template, RANDOM[:32]) for template in NAMED_VALUES),
]
ORDINARY_NAMES = [
    "network_test_results.md",
    "disk_test_calibration_2024.md",
    "sk_test_results_for_2024.md",
    "highs_and_lows_of_2024.md",
    "ghs_classification.md",
    "rubygems_installation.md",
    "tfp_calibration_notes.md",
    "MSG.attachments_folder.md",
    "EURASIAPACIFICREGION2024.md",
    "ASIAPACIFICREGIONREPORT.md",
    "live_migration_plan_2025_for_the_hamburg_warehouse.md",
    "npm_audit_2024_results_for_the_hamburg_warehouse.md",
    "helpdesk-Handbook-for-the-Hamburg-warehouse-2025.md",
    "ragflow-Deployment-Guide-for-the-Hamburg-warehouse.md",
]


@pytest.mark.parametrize(("template", "secret"), SECRETS, ids=range(len(SECRETS)))
def test_a_secret_is_masked_and_the_text_around_it_is_kept(template, secret):
    text, expected = template.format(secret), template.format(MASK)
    assert MASKER.mask_text(text) == expected
    assert MASKER.mask_result(to_json({"content": text})) == to_json({"content": expected})


@pytest.mark.parametrize(
    "text",
    [
        f"A key file starts with {BEGIN} and then has its lines.",
        "token = fetch_oauth2_token_for_user(name); live_migration_uses_hf_hub_download_cache",
        f"sha256 {'0123456789abcdef' * 4}, commit {'ab12' * 10}",
        '{"document_keyword":"risk-assessment-for-the-Hamburg-warehouse-2025.md","id":"0123456789abcdef"}',
        f"Secret {'0a' * 16}",
        f"“API key” ({'0a' * 16})",
        f"global_id = '{UUID}'; nonlinear_model = 'resnet50v2large'; twitter_export = 'tweets_2024.json'",
        "| token | The value that `create_oauth2_token` returns |",
        "| token | src/main/java/com/acme/auth2/TokenService |",
        "src/main/java/com/example/warehouse/inventory/controllers/Orders",
    ],
)
def test_ordinary_text_is_unchanged(text):
    assert MASKER.mask_text(text) == MASKER.mask_result(text) == text


# Random text almost never looks like a secret, so mix in secrets with any number of leading characters cut off.
# ESCAPED has texts that look like a secret only after JSON has written their first character as an escape.
SAMPLES = [BEGIN, END, KEY, *(template.format(secret) for template, secret in SECRETS)]
FRAGMENTS = st.builds(lambda sample, start: sample[start:], st.sampled_from(SAMPLES), st.integers(0, 30))
ESCAPED = st.sampled_from(["\tfp_", "\npm_", "\rk_test_", "\ragflow-"]).map(lambda start: start + RANDOM[:59])
TEXTS = st.lists(st.text() | st.text('"\\\b\f\n\r\t\0') | FRAGMENTS | ESCAPED, max_size=6).map("".join)


@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=3))
def test_any_json_result_stays_valid_and_does_not_grow(pairs):
    text = "\n".join(to_json({"metadata": {name: [value, 1.5, None]}, "id": "kept"}) for name, value in pairs)
    masked = MASKER.mask_result(text)
    assert [json.loads(line)["id"] for line in masked.split("\n")] == ["kept"] * len(pairs)
    assert size(masked) <= size(text)


@given(TEXTS, TEXTS)
def test_a_secret_is_masked_in_any_text(before, after):
    text = f"{before} {AWS_KEY} {after}"
    for result in (text, to_json({"content": text})):
        masked = MASKER.mask_result(result)
        assert f" {AWS_KEY} " not in masked
        assert size(masked) <= size(result)


@pytest.mark.parametrize("format", FORMATS)
async def test_every_format_is_masked_only_if_masking_is_on(backend, format):
    backend.account.add("Cloud").add("aws.md", [f"Bucket login: {AWS_KEY}"])
    async with connect(backend, format=format) as assistant:
        assert AWS_KEY in await assistant.text(question="bucket")
    async with connect(backend, format=format, mask_secrets=True) as assistant:
        assert f"Bucket login: {MASK}" in await assistant.text(question="bucket")


@pytest.mark.parametrize("format", ["json", "full"])
async def test_a_json_escape_is_not_part_of_a_secret(backend, format):
    text = f"Gauge\tfp_calibration\tfp_{RANDOM[:59]}\npm_{RANDOM[:36]}\rk_test_{RANDOM[:24]}\t{RANDOM[:12]}"
    backend.account.add("Lab").add("gauge.md", [text])
    async with connect(backend, format=format, mask_secrets=True, headers=f"X-Secret=t{RANDOM[:12]}") as assistant:
        (chunk,) = (await assistant.search("gauge"))["chunks"]
    assert chunk["content"] == text


@pytest.mark.parametrize("format", FORMATS)
async def test_ordinary_file_names_are_unchanged(backend, format):
    backend.account.add("Lab").add(ORDINARY_NAMES[0], ["Gauge files: " + " ".join(ORDINARY_NAMES)])
    async with connect(backend, format=format, mask_secrets=True) as assistant:
        text = await assistant.text(question="gauge")
    assert [name for name in ORDINARY_NAMES if name not in text] == []
    assert MASK not in text


@pytest.mark.parametrize("format", FORMATS)
async def test_a_named_value_is_masked_in_markup_and_in_metadata(backend, format):
    text = "\n\n".join(["Gauge", *(template.format(RANDOM[:32]) for template in NAMED_VALUES)])
    metadata = {"api_key": RANDOM[:32], "token": [RANDOM[:32]], "note": f"Login:\n{AWS_KEY}", "serial": RANDOM[1:25]}
    backend.account.add("Lab").add("gauge.md", [text], metadata)
    async with connect(backend, format=format, mask_secrets=True) as assistant:
        result = await assistant.text(question="gauge")
    assert RANDOM[:32] not in result
    assert AWS_KEY not in result
    assert f'"api_key":"{MASK}"' in result
    assert RANDOM[1:25] in result


async def test_each_line_of_a_full_list_is_masked(backend):
    backend.account.add(f"Gauge\tfp_calibration {AWS_KEY}")
    async with connect(backend, tools="list_datasets", format="full", mask_secrets=True) as assistant:
        lines = (await assistant.text("list_datasets")).split("\n")
    assert {json.loads(line)["name"] for line in lines} == {"Manuals", f"Gauge\tfp_calibration {MASK}"}


async def test_other_tools_errors_and_resources_are_masked(backend):
    backend.account.add("Cloud").add("aws.md", [f'{{ "login":\t"{AWS_KEY}" }}'])
    async with connect(backend, tools="read", mask_secrets=True) as assistant:
        assert MASK in await assistant.text("read", document_id="aws.md")
        assert MASK in await assistant.error(question="bucket", dataset_ids=AWS_KEY)
        (as_json,) = (await assistant.client.read_resource("ragflow://documents/Cloud/aws.md")).contents
        (as_text,) = (await assistant.client.read_resource("ragflow://text/Cloud/aws.md")).contents
        with pytest.raises(MCPError, match=r"\[masked\]"):
            await assistant.client.read_resource(f"ragflow://text/{AWS_KEY}")
    assert json.loads(as_json.text)["chunks"][0]["content"] + "\n" == as_text.text == f'{{ "login":\t"{MASK}" }}\n'


async def test_the_servers_own_secrets_are_always_masked(backend):
    backend.account.add("Notes").add("setup.md", [f"Gateway in production: {KEY} and {RANDOM[:20]}"])
    async with connect(backend, headers=f"X-Secret={RANDOM[:20]},X-Stage=production") as assistant:
        assert f"Gateway in production: {MASK} and {MASK}" in await assistant.text(question="gateway")


@pytest.mark.parametrize("format", FORMATS)
async def test_a_header_value_is_masked_in_every_spelling(backend, format):
    quoted, start = f'a"b\\{RANDOM[:12]}', RANDOM[12:24]
    backend.account.add("Notes").add("setup.md", [f"Gateway {quoted} {start}-longer {RANDOM[5:19]} ends"])
    headers = f"X-A={quoted},X-B={start},X-C={start}-longer,X-D=Basic {RANDOM[5:19]}"
    async with connect(backend, headers=headers, format=format) as assistant:
        assert f"Gateway {MASK} {MASK} {MASK} ends" in await assistant.text(question="gateway")


async def test_deeply_nested_metadata_is_masked(backend):
    nested = json.loads("[" * 600 + f'"{AWS_KEY}"' + "]" * 600)
    backend.account.add("Lab").add("gauge.md", ["gauge"], {"nested": nested})
    async with connect(backend, format="full", mask_secrets=True) as assistant:
        assert AWS_KEY not in await assistant.text(question="gauge")


def test_a_long_text_is_masked_throughout():
    line = f"key {AWS_KEY} and so on. "
    assert MASKER.mask_text(line * 4000) == line.replace(AWS_KEY, MASK) * 4000


async def test_a_long_result_is_masked(backend):
    backend.account.add("Cloud").add("aws.md", [f"Bucket login: {AWS_KEY}. " * 3000])
    async with connect(backend, format="full", mask_secrets=True) as assistant:
        (chunk, *_) = (await assistant.search("bucket"))["chunks"]
    assert chunk["content"].count(MASK) == 3000
