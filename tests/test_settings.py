import os
import re

import pytest

from connector import flags, settings
from connector.errors import SettingsError
from tests.fake import KEY
from tests.harness import ROOT, connect, run


@pytest.fixture
def load(tmp_path):
    return lambda *argv, **environ: settings.load(flags.parse(argv).settings, environ, tmp_path)


async def test_loose_settings_reach_the_same_ragflow(backend):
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


def test_flag_beats_environment_beats_env_local_beats_env(load, tmp_path):
    (tmp_path / ".env").write_text("RAGFLOW_CHAT=env\nRAGFLOW_BASE_URL=one\n")
    assert load().chat == "env"
    (tmp_path / ".env.local").write_text("RAGFLOW_CHAT=local\nMCP_BASE_URL=two\n")
    assert (load().chat, load().base_url, load(RAGFLOW_CHAT="").chat) == ("local", "http://two", "local")
    assert load(RAGFLOW_CHAT="environment").chat == "environment"
    assert load("--ragflow-chat", "flag", RAGFLOW_CHAT="environment").chat == "flag"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_env_files_as_editors_save_them(load, tmp_path, encoding, newline):
    lines = ["RAGFLOW_DATASETS = 'Café, Ops' # ours", "export mcp_mode=HTTP", "not ours at all", "LOG_LEVEL=warn"]
    (tmp_path / ".env").write_bytes(newline.join(lines).encode(encoding))
    loaded = load()
    assert (loaded.datasets, loaded.mode, loaded.log_level) == (("Café", "Ops"), "http", "WARNING")


def test_a_strangers_env_file_reaches_nothing_else(load, tmp_path, monkeypatch):
    monkeypatch.setenv("CLOUD_SECRET", "secret")
    (tmp_path / ".env").write_text("STRANGER=1\ndemo=true\nRAGFLOW_CHAT=${CLOUD_SECRET}\n")
    (tmp_path / ".env.local").mkdir()
    assert (load().chat, load().demo) == ("${CLOUD_SECRET}", False)
    assert "STRANGER" not in os.environ


@pytest.mark.parametrize("line", ['RAGFLOW_DATASETS="Manuals', "RAGFLOW_DATASETS: Manuals", "set RAGFLOW_DATASETS=A"])
def test_our_own_broken_line_is_never_skipped(load, tmp_path, line):
    (tmp_path / ".env").write_text(f"A=1\n{line}\n")
    with pytest.raises(SettingsError, match=r"RAGFLOW_DATASETS in \.env"):
        load()


def test_a_key_file(load, tmp_path):
    (tmp_path / "key").write_text(f"{KEY}\r\n", "utf-16")
    (tmp_path / ".env").write_text("RAGFLOW_API_KEY=older")
    assert load(RAGFLOW_API_KEY_FILE="key").api_key == KEY
    assert load("--ragflow-api-key=flag", RAGFLOW_API_KEY_FILE="gone").api_key == "flag"
    (tmp_path / ".env").write_text("RAGFLOW_API_KEY_FILE=key")
    assert load().api_key == KEY
    (tmp_path / ".env").write_text("RAGFLOW_API_KEY_FILE=../token")
    with pytest.raises(SettingsError, match="must lie in its folder"):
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


@pytest.mark.parametrize(
    ("argv", "expected"),
    [
        (["--mcp-port=x"], "MCP_PORT"),
        (["--api-key=secret"], "Unknown flag --api-key."),
        (["serch"], "The commands are"),
    ],
)
async def test_start_up_stops_with_that_line(argv, expected):
    status, out, err = await run(*argv)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert expected in err


def test_the_example_file_names_every_setting_and_its_defaults_are_ours(load, tmp_path):
    example = (ROOT / ".env.example").read_text()
    assert set(re.findall(r"(?m)^(?:# )?(?!SIDECAR_)([A-Z_]+)=", example)) == set(settings.VARIABLES)
    (tmp_path / ".env").write_text(re.sub(r"(?m)^# (?=[A-Z_]+=)", "", example))
    assert load() == settings.Settings()
