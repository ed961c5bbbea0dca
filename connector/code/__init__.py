"""The call graph behind `ragflow_code`. It analyses Python source, and never imports or runs it.

A call of the tool passes through these stages in order:

1. Download. `index` lists the Python documents of the datasets and downloads the changed ones. It then runs stages
   2 and 3, and caches their results.
2. Read each file. `source` turns bytes into a syntax tree. `reader`, with the help of `chains`, reduces the tree to a
   `file_summary.Module`, which records the names and calls of each scope.
3. Link the files. `graph.Graph` connects calls to definitions. It asks `resolver` which `inferred_values` an expression
   may have, and the resolver asks `layout` which file an import refers to. `callbacks` adds calls of parameters.
4. Answer. `results` looks up the requested name with `symbols`, queries the graph and writes one page of JSON.

Only `index` and `results` know about RAGFlow.
"""
