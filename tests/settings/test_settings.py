"""Loading the settings from flags, the environment and .env files."""

import os
import random
import re
from contextlib import suppress
from pathlib import Path

import pytest

from connector import flags, settings
from connector.errors import SettingsError
from tests.fake import KEY
from tests.harness import ROOT, connect


@pytest.fixture
def load(tmp_path):
    return lambda *argv, **environ: settings.load(flags.parse(argv).settings, environ, tmp_path)


async def test_equivalent_spellings_of_a_setting_give_the_same_result(backend):
    host = backend.url.removeprefix("http://")
    forms = [{"base_url": url} for url in (host, f"{backend.url}/", f"HTTP://{host}/API/v1/", f' "{host}/api/v1"\r')]
    forms += [{"api_key": key} for key in (f"Bearer {KEY}", f"'bearer  {KEY}'", f" {KEY}\r\n", f'Bearer "{KEY}"')]
    forms += [{"base_url": "", "MCP_BASE_URL": host}, {"format": " JSON "}, {"max_bytes": '"8000"'}]
    forms += [{"datasets": names} for names in ("", "<UNKNOWN>", "manuals,", '"Manuals", "Other"')]
    async with connect(backend) as assistant:
        expected = await assistant.search()
    for form in forms:
        async with connect(backend, **form) as assistant:
            assert await assistant.search() == expected, form


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("https://rag.example/team/RAG/api/v1/", "https://rag.example/team/RAG"),
        ("rag.example:443", "https://rag.example:443"),
        ("[::1]:9380", "http://[::1]:9380"),
        ("http://ann:secret@rag.example/?page=1", "http://rag.example"),
    ],
)
def test_base_urls(load, given, expected):
    assert load(RAGFLOW_BASE_URL=given).base_url == expected


def test_precedence_is_flag_then_environment_then_env_local_then_env(load, tmp_path):
    (tmp_path / ".env").write_text("RAGFLOW_CHAT=env\nRAGFLOW_BASE_URL=one\n")
    assert load().chat == "env"
    (tmp_path / ".env.local").write_text("RAGFLOW_CHAT=local\nMCP_BASE_URL=two\n")
    assert (load().chat, load().base_url, load(RAGFLOW_CHAT="").chat) == ("local", "http://two", "local")
    assert load(RAGFLOW_CHAT="environment").chat == "environment"
    assert load("--ragflow-chat", "flag", RAGFLOW_CHAT="environment").chat == "flag"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_env_files_are_read_in_any_encoding_and_line_ending(load, tmp_path, encoding, newline):
    lines = ["RAGFLOW_DATASETS = 'Café, Ops' # ours", "export mcp_mode=HTTP", "not ours at all", "LOG_LEVEL=warn"]
    (tmp_path / ".env").write_bytes(newline.join(lines).encode(encoding))
    loaded = load()
    assert (loaded.datasets, loaded.mode, loaded.log_level) == (("Café", "Ops"), "http", "WARNING")


def test_an_untrusted_env_file_cannot_read_or_set_other_variables(load, tmp_path, monkeypatch):
    monkeypatch.setenv("CLOUD_SECRET", "secret")
    (tmp_path / ".env").write_text("STRANGER=1\ndemo=true\nRAGFLOW_CHAT=${CLOUD_SECRET}\n")
    (tmp_path / ".env.local").mkdir()
    assert (load().chat, load().demo) == ("", False)
    assert "STRANGER" not in os.environ


@pytest.mark.parametrize("line", ['RAGFLOW_DATASETS="Manuals', "RAGFLOW_DATASETS: Manuals", "set RAGFLOW_DATASETS=A"])
def test_a_malformed_allow_list_line_stops_start_up(load, tmp_path, line):
    (tmp_path / ".env").write_text(f"A=1\n{line}\n")
    with pytest.raises(SettingsError, match=r"RAGFLOW_DATASETS in \.env"):
        load()


@pytest.mark.parametrize(
    "before", ["RAGFLOW_CHAT=a\n", "RAGFLOW_CHAT=ab\n", "RAGFLOW_DATASETS=\n", "A=1", "# é\n" * 99]
)
@pytest.mark.parametrize(("first", "second"), [("utf-8", "utf-16"), ("utf-8", "utf-16-le"), ("utf-16", "utf-8")])
def test_an_allow_list_appended_in_another_encoding_applies_or_stops_start_up(load, tmp_path, before, first, second):
    (tmp_path / ".env").write_bytes(before.encode(first) + "\r\nRAGFLOW_DATASETS=Manuals\r\n".encode(second))
    try:
        outcome = ",".join(load().datasets)
    except SettingsError as error:
        outcome = str(error)
    assert re.fullmatch(r"Manuals|RAGFLOW_DATASETS in \.env .* UTF-8\.", outcome)


@pytest.mark.parametrize("appended", ["A=1\r\n", "AB=1\r\n" * 99])
@pytest.mark.parametrize("name", ["Manuals", "Handbook"])
def test_an_allow_list_before_appended_utf_16_applies_or_stops_start_up(load, tmp_path, name, appended):
    (tmp_path / ".env").write_bytes(f"RAGFLOW_DATASETS={name}\n".encode() + appended.encode("utf-16"))
    with suppress(SettingsError):
        assert load().datasets == (name,)


@pytest.mark.parametrize("text", ["OTHER='open\nRAGFLOW_DATASETS=A\nMORE=x'\n", "A=1RAGFLOW_DATASETS=Manuals\n"])
def test_an_allow_list_inside_another_value_stops_start_up(load, tmp_path, text):
    (tmp_path / ".env").write_text(text)
    with pytest.raises(SettingsError, match=r"RAGFLOW_DATASETS in \.env"):
        load()


@pytest.mark.parametrize(
    "name", ["RAGFLOW_DATASET", "RAGFLOW_DATSETS", "RAGFLOW_DATA_SETS", "RAGFLOW_DATASET_IDS", "RAGFLOW-DATASETS"]
)
def test_a_misspelt_allow_list_stops_start_up(load, tmp_path, name):
    with pytest.raises(SettingsError, match=f"{name}.*Rename it to RAGFLOW_DATASETS"):
        load(**{name: "Manuals"})
    (tmp_path / ".env").write_text(f"{name}=Manuals")
    with pytest.raises(SettingsError, match=rf"{name}” in \.env"):
        load()
    assert load(RAGFLOW_DATASETS="Other").datasets == ("Other",)


def test_a_misspelt_host_list_stops_the_sidecar(load):
    with pytest.raises(SettingsError, match="Rename it to MCP_ALLOWED_HOSTS"):
        load(MCP_MODE="http", MCP_ALLOWED_HOST="sidecar")


def test_other_applications_variables_and_comments_are_not_misspellings(load, tmp_path):
    lines = ["RAGFLOW_DATASET_ID=1", "RAGFLOW_DATABASE=x", "# RAGFLOW_DATASETS=A", "A=1 # or RAGFLOW_DATASETS=A"]
    (tmp_path / ".env").write_text("\n".join([*lines, "OLD_RAGFLOW_DATASETS=A", "MCP_OAUTH_TOKEN=x"]))
    assert load() == settings.Settings()


@pytest.mark.parametrize("line", ["LOG_LEVEL=verbose", "MCP_MODE=sse", "MCP_PORT=auto", "LOG_LEVEL: info"])
def test_an_invalid_value_in_an_env_file_is_a_warning_that_names_the_file(load, tmp_path, caplog, line):
    (tmp_path / ".env.local").write_text(f"{line}\nRAGFLOW_DATASETS=Manuals\n")
    assert load() == settings.Settings(datasets=("Manuals",))
    assert re.match(r"(LOG_LEVEL|MCP_\w+) .*in \.env\.local", caplog.messages[0])


def test_a_binary_env_file_is_skipped(load, tmp_path, caplog):
    (tmp_path / ".env").write_bytes(random.Random(1).randbytes(500))
    assert load() == settings.Settings()
    assert ".env is skipped" in caplog.text


@pytest.mark.parametrize("line", ["MCP_AUTH=oauth", "RAGFLOW_MASK_SECRETS=sure", "RAGFLOW_TOOLS=x", "MCP_BASE_URL=a b"])
def test_an_invalid_security_setting_is_never_ignored(load, tmp_path, line):
    (tmp_path / ".env").write_text(line)
    with pytest.raises(SettingsError, match=r"in \.env is not valid"):
        load()


def test_an_unexpanded_template_counts_as_unset(load, tmp_path):
    (tmp_path / ".env").write_text("RAGFLOW_CHAT=Helper")
    names = set(settings.VARIABLES) - {"RAGFLOW_API_KEY", "RAGFLOW_DATASETS"}
    assert load(**{name: f"${{{name}}}" for name in names}) == settings.Settings(chat="Helper")
    assert load(RAGFLOW_GUIDANCE="How ${HOME} expands").guidance == "How ${HOME} expands"


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("RAGFLOW_API_KEY", "${RAGFLOW_API_KEY}", "${RAGFLOW_API_KEY}"),
        ("RAGFLOW_API_KEY", "Bearer ${input:key}", "${input:key}"),
        ("RAGFLOW_API_KEY", "${KEY:-secret}", "${KEY}"),
        ("RAGFLOW_DATASETS", "Manuals,${env:MORE}", "${env:MORE}"),
        ("MCP_AUTH_TOKEN", "${TOKEN}", "${TOKEN}"),
    ],
)
def test_a_template_in_a_security_setting_is_an_error_that_quotes_it(load, name, value, shown):
    with pytest.raises(SettingsError, match=f"{name} is still the template “{re.escape(shown)}”"):
        load(MCP_MODE="http", **{name: value})


def test_headers_and_folders_are_pairs(load):
    loaded = load(RAGFLOW_HEADERS="CF-Id=abc.access, CF-Secret = 'c2VjcmV0==',", RAGFLOW_SYNC="My docs=/srv/a=b")
    assert loaded.headers == (("CF-Id", "abc.access"), ("CF-Secret", "c2VjcmV0=="))
    assert loaded.sync == (("My docs", Path("/srv/a=b")),)
    assert "c2Vj" not in repr(loaded)


@pytest.mark.parametrize("folder", ["..", "~/Documents", "docs/../../other"])
def test_an_env_file_can_sync_only_folders_inside_its_own(load, tmp_path, folder):
    (tmp_path / ".env").write_text("RAGFLOW_SYNC=Docs=docs")
    assert load().sync == (("Docs", Path("docs")),)
    (tmp_path / ".env").write_text(f"RAGFLOW_SYNC=Docs={folder}")
    with pytest.raises(SettingsError, match="must be a path inside its folder"):
        load()


def test_all_enables_only_the_read_only_tools(load):
    assert "code" in load(RAGFLOW_TOOLS="all").tools
    assert load(RAGFLOW_TOOLS="all,refresh").tools == (*load(RAGFLOW_TOOLS="all").tools, "refresh")


def test_a_key_file_is_read_with_the_usual_precedence(load, tmp_path):
    (tmp_path / "key").write_text(f"{KEY}\r\n", "utf-16")
    (tmp_path / ".env").write_text("RAGFLOW_API_KEY=older")
    assert load(RAGFLOW_API_KEY_FILE="key").api_key == KEY
    assert load("--ragflow-api-key=flag", RAGFLOW_API_KEY_FILE="gone").api_key == "flag"
    (tmp_path / ".env").write_text("RAGFLOW_API_KEY_FILE=key")
    assert load().api_key == KEY
    (tmp_path / ".env").write_text("RAGFLOW_API_KEY_FILE=../token")
    with pytest.raises(SettingsError, match="must be a path inside its folder"):
        load()
    assert KEY not in repr(load(RAGFLOW_API_KEY=KEY))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("RAGFLOW_BASE_URL", "ftp://ann:secret@host"),
        ("RAGFLOW_BASE_URL", "host:port"),
        ("RAGFLOW_BASE_URL", "http://"),
        ("RAGFLOW_BASE_URL", "http://a..b"),
        ("RAGFLOW_API_KEY", "secret\nInjected: 1"),
        ("RAGFLOW_API_KEY_FILE", "gone"),
        ("RAGFLOW_DATASETS", " , "),
        ("RAGFLOW_HEADERS", "A=secret\r\nInjected: 1"),
        ("RAGFLOW_HEADERS", "A=secret\n,B=1"),
        ("RAGFLOW_HEADERS", "A: secret"),
        ("RAGFLOW_HEADERS", "A: secret=="),
        ("RAGFLOW_HEADERS", "A=secret é"),
        ("RAGFLOW_HEADERS", "Authorization=secret"),
        ("RAGFLOW_WEB_URL", "javascript://ann:secret@host"),
        ("RAGFLOW_GUIDANCE", "word " * 500),
        ("RAGFLOW_MASK_SECRETS", "perhaps"),
        ("RAGFLOW_SYNC", "/docs"),
        ("RAGFLOW_CA_BUNDLE", "gone"),
        ("RAGFLOW_TIMEOUT", "0"),
        ("RAGFLOW_TIMEOUT", "nan"),
        ("RAGFLOW_MAX_BYTES", "8k"),
        ("RAGFLOW_FORMAT", "xml"),
        ("RAGFLOW_TOOLS", "retrieval,write"),
        ("MCP_MODE", "sse"),
        ("MCP_PORT", "70000"),
        ("MCP_AUTH", "off"),
        ("LOG_LEVEL", "loud"),
    ],
)
def test_a_malformed_value_is_named_in_one_line(load, name, value):
    with pytest.raises(SettingsError, match=rf"\A{name} [^\n]*\Z") as error:
        load(**{name: value})
    assert "secret" not in str(error.value)


def test_the_example_file_lists_every_setting_with_its_default(load, tmp_path):
    example = (ROOT / ".env.example").read_text()
    assert set(re.findall(r"(?m)^(?:# )?(?!SIDECAR_)([A-Z_]+)=", example)) == set(settings.VARIABLES)
    (tmp_path / ".env").write_text(re.sub(r"(?m)^# (?=[A-Z_]+=)", "", example))
    assert load() == settings.Settings()


def test_an_allow_list_that_a_later_line_empties_stops_start_up(load, tmp_path):
    (tmp_path / ".env").write_text("RAGFLOW_DATASETS=Manuals\nRAGFLOW_DATASETS=\n")
    with pytest.raises(SettingsError, match="emptied by a later line"):
        load()
