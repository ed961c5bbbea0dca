ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
# Not /app, which is where people mount their own project.
WORKDIR /opt/ragflow-mcp
COPY requirements.txt ./
# Wheels only, and our own code by a path file: building a package would fetch an unpinned build backend.
RUN python -m venv --without-pip venv \
    && python -m pip --python venv/bin/python install --disable-pip-version-check --no-cache-dir --no-compile \
        --require-hashes --only-binary :all: -r requirements.txt \
    && pwd > "$(venv/bin/python -c 'import site; print(site.getsitepackages()[0])')/ragflow-mcp.pth"
COPY LICENSE mcp_app.py ./
COPY connector connector
COPY docker-entrypoint.sh venv/bin/ragflow-mcp
# The modes of the checkout depend on its umask and file system.
RUN chmod -R u=rwX,go=rX . && chmod 755 venv/bin/ragflow-mcp

FROM ${BASE_IMAGE}
# Libraries that look the user up fail without an entry.
RUN groupadd --gid 10001 ragflow-mcp \
    && useradd --no-log-init --uid 10001 --gid 10001 --home-dir /nonexistent --shell /usr/sbin/nologin ragflow-mcp
COPY --from=build /opt/ragflow-mcp /opt/ragflow-mcp
# The official base has no bytecode for the standard library, and compiling it at each start doubles the start-up.
RUN python -m compileall -q -f -j 0 --invalidation-mode unchecked-hash -x '/(tests?|idlelib|pip)/' \
    "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" /opt/ragflow-mcp
ENV PATH=/opt/ragflow-mcp/venv/bin:$PATH \
    MCP_HOST=0.0.0.0
USER 10001:10001
EXPOSE 9382
HEALTHCHECK --interval=30s --timeout=10s --start-period=15s CMD ["python", "-I", "-m", "connector.cli.health"]
ENTRYPOINT ["ragflow-mcp"]
# The release workflow takes these three from its repository. The official MCP registry checks the name.
ARG SOURCE=""
ARG REVISION=""
ARG SERVER_NAME=""
LABEL org.opencontainers.image.title="RAGFlow MCP connector" \
    org.opencontainers.image.description="An MCP server through which an assistant searches RAGFlow knowledge bases" \
    org.opencontainers.image.licenses="Apache-2.0" \
    org.opencontainers.image.version="0.2.0" \
    org.opencontainers.image.source="${SOURCE}" \
    org.opencontainers.image.revision="${REVISION}" \
    io.modelcontextprotocol.server.name="${SERVER_NAME}"
