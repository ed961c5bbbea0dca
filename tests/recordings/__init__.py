"""Replies of RAGFlow 0.21.1 and 0.27.0 on invented documents, reduced to the fields that the connector reads.

Those releases' own code gave them, on OpenSearch with the vector step emulated and a scripted chat model.
"""

import json
from pathlib import Path

RECORDED = {path.stem: json.loads(path.read_text("utf-8")) for path in sorted(Path(__file__).parent.glob("*.json"))}
