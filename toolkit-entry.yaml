# Loads a locally built image into Docker's MCP Toolkit. See docs/clients.md.
name: ragflow
type: server
image: ragflow-mcp-connector
title: RAGFlow
description: Search your RAGFlow knowledge bases and get passages with their sources. It only reads.
longLived: true
extraHosts:
  - host.docker.internal:host-gateway
secrets:
  - name: ragflow.api_key
    env: RAGFLOW_API_KEY
    example: "ragflow-xxxxxxxx"
  - name: ragflow.headers
    env: RAGFLOW_HEADERS
    example: "CF-Access-Client-Id=xxxx,CF-Access-Client-Secret=xxxx"
env:
  - name: RAGFLOW_BASE_URL
    value: "{{ragflow.base_url}}"
  - name: RAGFLOW_DATASETS
    value: "{{ragflow.datasets}}"
  - name: RAGFLOW_RERANK_ID
    value: "{{ragflow.rerank_id}}"
  - name: RAGFLOW_TOOLS
    value: "{{ragflow.tools}}"
  - name: RAGFLOW_GUIDANCE
    value: "{{ragflow.guidance}}"
  - name: RAGFLOW_WEB_URL
    value: "{{ragflow.web_url}}"
  - name: RAGFLOW_FORMAT
    value: "compact"
  # The gateway blocks a whole result that seems to hold a secret.
  - name: RAGFLOW_MASK_SECRETS
    value: "true"
config:
  - name: ragflow
    description: Connect to your RAGFlow
    type: object
    properties:
      base_url:
        type: string
        description: RAGFlow's address. For one on this computer, use http://host.docker.internal:9380
      datasets:
        type: string
        description: Comma-separated names or ids of the only datasets to search. Leave empty for all.
      rerank_id:
        type: string
        description: A reranker, as name@Provider. Leave empty for none.
      tools:
        type: string
        description: Set to all to add the tools that read, list, grep, answer and follow code.
      guidance:
        type: string
        description: What the knowledge bases hold, in a sentence for the assistant.
      web_url:
        type: string
        description: RAGFlow's address in a browser, for links to documents.
    required:
      - base_url
