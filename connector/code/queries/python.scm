; Scopes

(decorated_definition
  (decorator [(identifier) @_name (attribute attribute: (_) @_name)])
  definition: (function_definition body: (_) @body) @scope.lambda
  (#eq? @_name "overload"))
(function_definition name: (_) @name body: (_) @body) @scope.function
(class_definition name: (_) @name body: (_) @body) @scope.class
(lambda body: (_) @body @result) @scope.lambda
[(list_comprehension) (set_comprehension) (dictionary_comprehension) (generator_expression)] @scope.comprehension

(decorated_definition
  (decorator [(identifier) @_name (attribute attribute: (_) @_name)])
  definition: (_) @property
  (#any-of? @_name "property" "cached_property" "setter" "deleter"))
(decorated_definition
  (decorator [(identifier) @_name (attribute attribute: (_) @_name)])
  definition: (_) @abstract
  (#eq? @_name "abstractmethod"))
((function_definition body: (block . (expression_statement)? . (raise_statement) @_raise)) @abstract
  (#match? @_raise "^raise NotImplementedError"))
((class_definition superclasses: (_) @_bases) @structural (#match? @_bases "\\bProtocol\\b"))
(class_definition superclasses: (argument_list [(identifier) (attribute) (subscript)] @base))
(function_definition return_type: (_) @annotation @result)
(return_statement (_) @result)

; Parameters and variables

((parameters (identifier) @parameter.self) (#any-of? @parameter.self "self" "__self"))
((parameters . (identifier) @parameter.self_class) (#any-of? @parameter.self_class "cls" "mcs"))
(decorated_definition (decorator (identifier) @_name) (#eq? @_name "classmethod") definition: (_ parameters:
  [(parameters . (identifier) @parameter.self_class) (parameters . (comment) . (identifier) @parameter.self_class)]))
(class_definition body: (block (function_definition parameters: (parameters . (identifier) @parameter.self))))
(parameters (identifier) @parameter)
(lambda_parameters (identifier) @parameter)
(default_parameter name: (_) @parameter)
(typed_default_parameter name: (_) @parameter type: (_) @annotation)
(typed_parameter . (identifier) @parameter type: (_) @annotation)
(parameters [(list_splat_pattern) (dictionary_splat_pattern)] @parameter.list @value)
(typed_parameter . [(list_splat_pattern) (dictionary_splat_pattern)] @parameter.list @value)

(assignment left: (_) @variable type: (_)? @annotation right: (_)? @value)
(named_expression name: (_) @variable value: (_) @value)
(for_statement left: (_) @variable.loop right: (_) @value)
(for_in_clause left: (_) @variable.loop right: (_) @value)
(with_item value: (as_pattern . (_) @value alias: (_) @variable.enter))
(except_clause value: (as_pattern . (_) @annotation alias: (_) @variable))
(global_statement (identifier) @nonlocal)
(nonlocal_statement (identifier) @nonlocal)

[(pattern_list) (tuple_pattern) (list_pattern) (tuple)] @target.tuple
(pattern_list (list_splat_pattern) @target.list)
[(as_pattern_target) (list_splat_pattern) (dictionary_splat_pattern)] @target.any
((attribute object: (identifier) @_self attribute: (_) @name) @target.attribute (#any-of? @_self "self" "cls"))

; Imports

[(import_statement) (import_from_statement)] @no_mention
(import_statement name: (dotted_name . (identifier) @variable @value @expr.import))
(import_statement name: (aliased_import name: (_) @value @expr.import alias: (_) @variable))
(import_from_statement module_name: (_) @expr.import)
(import_from_statement module_name: (_) @value name: (dotted_name) @variable @target.path)
(import_from_statement module_name: (_) @value
  name: (aliased_import name: (_) @name alias: (_) @part) @variable @target.path)
(import_from_statement module_name: (_) @value (wildcard_import) @variable @target.path)

; Calls and expressions

(decorator [(identifier) (attribute)] @call)

((call function: (identifier) @_name) @expr.super (#eq? @_name "super"))
((call function: [(identifier) @_name (attribute attribute: (_) @_name)]
  arguments: (argument_list . (_) @part . (_) .)) @expr.typed
  (#eq? @_name "cast"))
((call function: (identifier) @_name arguments: (argument_list . (_) @object .
  (string . (string_start) . (string_content) @name . (string_end)))) @expr.member
  (#eq? @_name "getattr"))
((call function: (identifier) @_name arguments: (argument_list . (_) @object . (_) @name)) @expr.computed
  (#eq? @_name "getattr"))
((call function: (identifier) @_name arguments: (argument_list . (_) @part .)) @expr.class (#eq? @_name "type"))
((call function: (identifier) @_name arguments: (argument_list . (_) @part .)) @expr.any
  (#any-of? @_name "staticmethod" "classmethod" "sorted" "reversed"))
(call function: (_) @call @part arguments: (_) @arguments) @expr.call

(keyword_argument name: (_) @name @expr.unknown value: (_) @part) @expr.keyword
(attribute object: (_) @object attribute: (_) @name) @expr.member
(identifier) @expr.name
(none) @expr.none
[(string) (concatenated_string) (integer) (float) (true) (false)] @expr.builtin
[(list) (set)] @expr.list
[(tuple) (expression_list)] @expr.tuple
(dictionary) @expr.dict
(pair value: (_) @part) @expr.any
(subscript value: (_) @part subscript: (slice)) @expr.any
(subscript value: (_) @part) @expr.item
[(await) (list_splat) (dictionary_splat) (parenthesized_expression) (boolean_operator)] @expr.any
(conditional_expression . (_) @part . (_) . (_) @part) @expr.any
(named_expression value: (_) @part) @expr.any
(assignment right: (_) @part) @expr.any

; Types. The grammar has two forms of `Name[arguments]`, depending on whether the name is dotted.

(none) @type.none
([(type (_) @type.self) (module . (expression_statement (_) @type.self) .)] (#match? @type.self "^(\\w+\\.)?Self$"))
([(type (identifier) @type.builtin) (type (binary_operator (identifier) @type.builtin))
  (subscript subscript: (identifier) @type.builtin)]
  (#any-of? @type.builtin "str" "bytes" "int" "float" "bool" "dict" "Dict" "list" "List" "set" "Set"))
(string (string_content) @part) @type.quoted
[(module) (expression_statement) (type) (type_parameter) (union_type) (binary_operator) (parenthesized_expression)
 (tuple)] @type.any

([(generic_type . (_) @_name (type_parameter . (_) @part))
  (subscript value: (_) @_name . subscript: (_) @part)] @type.any
  (#match? @_name "\\b(Optional|ClassVar|Final|Annotated|Awaitable)$"))
([(generic_type . (_) @_name (type_parameter . (_) @part))
  (subscript value: (_) @_name . subscript: (_) @part)] @type.class
  (#match? @_name "\\b[Tt]ype$"))
([(generic_type . (_) @_name (type_parameter . (_) @part))
  (subscript value: (_) @_name . subscript: (_) @part)] @type.list
  (#match? @_name "(?i)\\b(list|(frozen)?set|deque|(mutable)?sequence|collection|(async)?(iterable|iterator|generator))$"))
([(generic_type . (_) @_name (type_parameter (_) @part .))
  (subscript value: (_) @_name subscript: (_) @part .)] @type.dict
  (#match? @_name "(?i)\\b((default|ordered)?dict|(mutable)?mapping)$"))
([(generic_type . (_) @_name (type_parameter . (_) @part . (type (ellipsis))))
  (subscript value: (_) @_name subscript: (_) @part subscript: (ellipsis))] @type.list
  (#match? @_name "\\b[Tt]uple$"))
([(generic_type . (_) @_name (type_parameter (_) @part ("," (_) @part)*))
  (subscript value: (_) @_name subscript: (_) @part ("," subscript: (_) @part)*)] @type.tuple
  (#match? @_name "\\b[Tt]uple$"))
([(generic_type . (_) @_name (type_parameter (_) @part ("," (_) @part)*))
  (subscript value: (_) @_name subscript: (_) @part ("," subscript: (_) @part)*)] @type.any
  (#match? @_name "\\bUnion$"))
[(generic_type . (_) @part) (subscript value: (_) @part)] @type.any
