"""The call graph behind `ragflow_code`. It analyses source files, and never imports or runs them.

A call of the tool passes through these stages in order:

1. Load. `index` gets the source files from `connector.files`, runs stages 2 and 3, and caches their results.
2. Read each file. `source` parses it with tree-sitter and runs the query that `languages` names. `reader` reduces the
   matches to a `file_summary.Module`: `regions` creates the scopes, `chains` converts expressions, and `bindings`
   records the values of names.
3. Link the files. `graph.Graph` connects calls to definitions. It asks `resolver` which `inferred_values` an expression
   may have, and the resolver asks `layout` which file an import refers to. `callbacks` adds calls of parameters.
4. Answer. `results` looks up the requested name with `symbols`, queries the graph and writes one page of JSON.

Only `index` and `results` know about RAGFlow.
"""
