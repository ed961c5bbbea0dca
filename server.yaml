# The entry for Docker's MCP registry. `make registry REPO=<url>` fills in the icon and the source.
name: ragflow
image: mcp/ragflow
type: server
longLived: true
meta:
  category: search
  tags:
    - ragflow
    - rag
    - search
    - knowledge-base
about:
  title: RAGFlow
  description: Search your RAGFlow knowledge bases and get passages with their sources. It only reads.
  icon: ""
source:
  project: ""
  commit: ""
config:
  description: Connect to your RAGFlow
  secrets:
    - name: ragflow.api_key
      env: RAGFLOW_API_KEY
      example: "ragflow-xxxxxxxx"
      description: A RAGFlow API key
      required: true
    - name: ragflow.headers
      env: RAGFLOW_HEADERS
      example: "CF-Access-Client-Id=xxxx,CF-Access-Client-Secret=xxxx"
      description: Name=value,Name=value for a gateway in front of RAGFlow
      required: false
  env:
    - name: RAGFLOW_BASE_URL
      example: "http://host.docker.internal:9380"
      value: "{{ragflow.base_url}}"
    - name: RAGFLOW_DATASETS
      example: "Manuals,Handbook"
      value: "{{ragflow.datasets}}"
    - name: RAGFLOW_RERANK_ID
      example: "name@Provider"
      value: "{{ragflow.rerank_id}}"
    - name: RAGFLOW_TOOLS
      example: "retrieval"
      value: "{{ragflow.tools}}"
    - name: RAGFLOW_GUIDANCE
      example: "Pump manuals and the staff handbook."
      value: "{{ragflow.guidance}}"
    - name: RAGFLOW_WEB_URL
      example: "http://localhost"
      value: "{{ragflow.web_url}}"
    - name: RAGFLOW_FORMAT
      example: "compact"
      value: "compact"
    - name: RAGFLOW_MASK_SECRETS
      example: "true"
      value: "true"
  parameters:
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
