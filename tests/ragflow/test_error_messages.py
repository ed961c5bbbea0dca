"""A failure names its true cause."""

import gzip
import json
import ssl

import pytest
import trustme
from aiohttp import web
from cryptography import x509

from tests.fake import FakeRagflow, faults
from tests.harness import connect, free_port


@pytest.mark.parametrize(
    ("status", "code", "message", "expected", "wrong"),
    [
        (503, 401, "admin server is unavailable", "may be starting", "key"),
        (200, 102, "GetVector failed: status 429", "embedding model failed", "still exists"),
        (200, 102, "rerank: input is too long", "rerank model failed", "still exists"),
        (200, 102, "Search failed: connection refused", "RAGFlow failed", "still exists"),
        (500, 500, "document not found", "still exists", "Try again"),
    ],
)
async def test_errors_of_version_1_0_name_their_cause(backend, status, code, message, expected, wrong):
    backend.faults.append(faults.on("/retrieval", faults.reply({"code": code, "message": message}, status)))
    async with connect(backend) as assistant:
        error = await assistant.error(question="pump")
    assert expected in error
    assert wrong not in error


@pytest.mark.parametrize("kept", [15, 300])
@pytest.mark.parametrize("compressed", [True, False])
async def test_a_reply_that_is_truncated_is_retried(backend, compressed, kept):
    async def cut(request):
        body = json.dumps({"code": 0, "data": {"chunks": [{"id": str(n**9)} for n in range(200)]}}).encode()
        if compressed:
            return web.Response(body=gzip.compress(body)[:kept], headers={"Content-Encoding": "gzip"})
        return web.Response(body=body[:kept])

    async with connect(backend) as assistant:
        backend.faults = [faults.on("/retrieval", cut, times=1)]
        assert len(await assistant.ids()) == 6
        backend.faults = [faults.on("/retrieval", cut)]
        error = await assistant.error(question="pump")
    assert "again" in error
    assert "RAGFLOW_BASE_URL" not in error


@pytest.mark.parametrize(
    ("no_proxy", "direct"),
    [("127.0.0.0/8", True), ("a.test, 127.0.0.9/24", True), ("127.*", True), ("10.0.0.0/8,10.*", False)],
)
async def test_no_proxy_takes_ranges_and_a_proxys_failure_names_the_setting(backend, monkeypatch, no_proxy, direct):
    proxy = await FakeRagflow().start()
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", no_proxy)
    async with connect(backend) as assistant:
        for act in (faults.reply("Bad gateway", 502), faults.reply("Denied", 403), faults.drop):
            proxy.faults = [faults.on("", act)]
            if direct:
                assert await assistant.ids()
            else:
                assert "NO_PROXY" in await assistant.error(question="pump")
    await proxy.stop()
    assert bool(proxy.requests) != direct


async def test_a_proxy_that_is_down_is_named(backend, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    async with connect(backend) as assistant:
        assert "HTTP_PROXY" in await assistant.error(question="pump")


async def test_a_range_covers_localhost_by_its_name(backend, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "127.0.0.0/8")
    async with connect(backend, base_url=f"http://localhost:{backend.port}") as assistant:
        assert await assistant.ids()


async def test_a_plain_proxy_that_is_written_with_https_is_named(backend, monkeypatch):
    proxy = await FakeRagflow().start()
    monkeypatch.setenv("http_proxy", f"https://127.0.0.1:{proxy.port}")
    monkeypatch.setenv("no_proxy", "")
    async with connect(backend) as assistant:
        error = await assistant.error(question="pump")
    await proxy.stop()
    assert "TLS with the proxy failed" in error


async def test_a_ca_without_key_usage_is_trusted_where_python_is_strict(backend, tmp_path, monkeypatch):
    add_extension = x509.CertificateBuilder.add_extension
    with monkeypatch.context() as patch:  # As `openssl req -x509` makes it.
        patch.setattr(
            x509.CertificateBuilder,
            "add_extension",
            lambda self, extension, critical: (
                self if isinstance(extension, x509.KeyUsage) else add_extension(self, extension, critical)
            ),
        )
        authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    await backend.stop()
    await backend.start(ssl_context=context)

    def as_on_python_3_13(default=ssl.create_default_context):
        strict = default()
        strict.verify_flags |= ssl.VERIFY_X509_STRICT
        return strict

    monkeypatch.setattr(ssl, "create_default_context", as_on_python_3_13)
    async with connect(backend, ca_bundle=tmp_path / "ca.pem") as assistant:
        assert await assistant.ids()
    async with connect(backend, ca_bundle=tmp_path / "other.pem") as assistant:
        assert "must hold the CA that signed it" in await assistant.error(question="pump")


async def test_a_gateways_headers_are_sent_and_never_shown(backend):
    async with connect(
        backend, headers="CF-Access-Client-Id=abc.access,CF-Access-Client-Secret=0123secret"
    ) as assistant:
        await assistant.search()
        backend.faults.append(faults.on("/retrieval", faults.reply({"code": 100, "message": "Bad 0123secret"})))
        assert "Bad ***" in await assistant.error(question="pump")
    assert {seen.headers["CF-Access-Client-Secret"] for seen in backend.requests} == {"0123secret"}
