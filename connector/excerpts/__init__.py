"""Choose the parts of a text that are relevant to a question. This package works on plain text and never calls RAGFlow.

The text of a hit is divided in three ways:

- A piece (`pieces`) is the text of one chunk: the hit's own chunk or a neighbor.
- A passage (`passages`) is a part of a piece, of about 800 bytes. `scoring` gives each passage the probability that it
  answers the question.
- A unit (`units`) is a sentence, a table row or a line of code. Units are shown whole or not at all, and `structure`
  finds the context that each unit requires, such as its heading or its table's header.

`select` spends a byte budget on the best passages of all hits. It builds an `excerpt` for each hit from the units that
those passages overlap, and from their context.
"""
