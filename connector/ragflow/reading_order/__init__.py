"""Put a document's chunks in reading order.

RAGFlow stores a document as chunks. No chunk links to the next, so the only source of their order is RAGFlow's paged
list of the document's chunks. Reading that list from top to bottom does not always give the document's text.

The main reason is parent and child chunks. A dataset can be set to split each chunk again, for example into its
lines. The original chunk is the parent, and its parts are the children. A search matches the small children, and
returns their parent for its context. The list has both, so it contains the same text twice, and:

- No field says that a chunk is a parent or a child. A parent can only be recognized by its text, which is the text of
  its children joined together.
- A parent is listed as disabled, like a chunk that a user has turned off and that must not be shown. If the whole
  document is disabled and enabled again, its parents are listed as enabled.
- A line that occurs in several parents is stored as a single child.

The order of the list also depends on the server:

- RAGFlow 0.x sorts by `positions`, which are boxes on a page for PDFs and slides, and a chunk counter for other files.
  Children have the position of their parent, and chunks with the same position are listed in any order. A chunk
  without a position has no known order.
- RAGFlow 1.x and ingestion pipelines list the children and ordinary chunks in reading order, followed by the parents
  in any order. They record no positions for text files.

`chunk_list` fetches the pages of the list and finds a chunk in them. `families` recognizes parents by their text.
`chunk_order` uses both to read a document in order and to find the neighbors of a chunk.
"""
