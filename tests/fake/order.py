"""Sort and filter lists as RAGFlow does."""

from tests.fake.account import make_id

STATES_OF_1_0 = {"UNSTART", "CREATED", "SCHEDULED", "RUNNING", "STOPPING", "STOPPED", "COMPLETED", "FAILED"}
_RENAMED_IN_1_0 = {"DONE": "COMPLETED", "FAIL": "FAILED", "CANCEL": "STOPPED"}
_NEW_IN_1_0 = {"CREATED": "RUNNING", "SCHEDULED": "RUNNING", "STOPPING": "CANCEL"}


def state(document, version):
    return (_RENAMED_IN_1_0 if version == "1.0" else _NEW_IN_1_0).get(document.state, document.state)


def wanted_states(query, version):
    return {*query.getall("run", ()), *(query.getall("ingestion_status", ()) if version == "1.0" else ())}


def by_update(items, query):
    if query.get("orderby") == "update_time":
        return sorted(items, key=lambda item: -item.updated_ms)
    return items


class _Reversed:
    """A reversed view of a list. Copying a long list for each page would make the fake slower than the connector."""

    def __init__(self, items):
        self._items = items

    def __len__(self):
        return len(self._items)

    def __getitem__(self, key):
        indexes = range(len(self._items))[::-1][key]
        return [self._items[index] for index in indexes] if isinstance(key, slice) else self._items[indexes]


def documents(items, query, version):
    """Filter and sort documents. The newest come first, so an upload shifts every page."""
    if part := query.get("keywords"):
        items = [item for item in items if part.lower() in item.name.lower()]
    if wanted := wanted_states(query, version):
        items = [item for item in items if state(item, version) in wanted]
    if not query.keys() & {"orderby", "desc"}:
        return _Reversed(items)
    items = by_update(items[::-1], query)
    return items[::-1] if query.get("desc", "").lower() == "false" else items


def chunks(document, version):
    """Sort a document's chunks.

    1.0 lists them in reading order, followed by the parents. Older versions sort by position, with ties in any order.
    """
    if version == "1.0" and not document.parsed_before_1_0:
        parents = sorted((chunk for chunk in document.chunks if chunk.is_parent), key=_arbitrary_key)
        return [chunk for chunk in document.chunks if not chunk.is_parent] + parents
    with_positions = sorted((chunk for chunk in document.chunks if chunk.positions), key=_position_key)
    return with_positions + sorted((chunk for chunk in document.chunks if not chunk.positions), key=_arbitrary_key)


def _position_key(chunk):
    page, _, _, top, _ = chunk.positions[0]
    return page, top, chunk.id


def _arbitrary_key(chunk):
    return make_id("order", chunk.id)
