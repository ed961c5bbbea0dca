# A sidecar to a RAGFlow that compose already runs. See docs/deployment.md.
name: ragflow-mcp

services:
  ragflow-mcp:
    build: .
    image: ragflow-mcp-connector
    pull_policy: build
    environment:
      MCP_MODE: http
      MCP_AUTH: token
      MCP_AUTH_TOKEN: ${MCP_AUTH_TOKEN:?set it in .env to the secret that clients will send}
      RAGFLOW_API_KEY: ${RAGFLOW_API_KEY:?set it in .env to a RAGFlow API key}
      # Not the RAGFLOW_BASE_URL of .env: that is usually localhost, which in here is the sidecar.
      RAGFLOW_BASE_URL: ${SIDECAR_RAGFLOW_URL:-http://ragflow-cpu}
      # These come from the shell or .env, if set there.
      RAGFLOW_TIMEOUT:
      RAGFLOW_DATASETS:
      RAGFLOW_RERANK_ID:
      RAGFLOW_GUIDANCE:
      RAGFLOW_WEB_URL:
      RAGFLOW_HEADERS:
      RAGFLOW_MASK_SECRETS:
      RAGFLOW_SYNC:
      RAGFLOW_FORMAT:
      RAGFLOW_MAX_BYTES:
      RAGFLOW_TOOLS:
      RAGFLOW_CHAT:
      RAGFLOW_CACHE_TTL:
      RAGFLOW_MAX_CONNECTIONS:
      MCP_ALLOWED_HOSTS:
      MCP_ALLOWED_ORIGINS:
      MCP_LOG_QUESTIONS:
      LOG_LEVEL:
    ports:
      # RAGFlow publishes 9382 even while its own MCP server is off.
      - 127.0.0.1:${SIDECAR_PORT:-9392}:9382
    networks: [ragflow]
    restart: unless-stopped
    # Longer than RAGFLOW_TIMEOUT, so that calls in flight finish.
    stop_grace_period: 60s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    mem_limit: 512m
    cpus: 1
    logging:
      driver: json-file
      options: { max-size: 10m, max-file: "3" }

networks:
  ragflow:
    external: true
    name: ${SIDECAR_NETWORK:-docker_ragflow}
