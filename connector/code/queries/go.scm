; Scopes

(package_clause (_) @package)
(method_declaration receiver: (parameter_list (parameter_declaration type: [
  (type_identifier) @name (generic_type type: (_) @name)
  (pointer_type [(type_identifier) @name (generic_type type: (_) @name)])]))) @extension
[(function_declaration name: (_) @name body: (_)? @body)
 (method_declaration name: (_) @name body: (_)? @body)] @scope.function
(method_elem name: (_) @name) @scope.function
(type_spec name: (_) @name type: (_) @scope.class)
[(struct_type) (interface_type)] @scope.class
(func_literal body: (_) @body) @scope.lambda
(function_type) @scope.lambda
(interface_type) @structural
[(block) (type_spec) (if_statement initializer: (_)) (for_statement) (expression_switch_statement)
 (type_switch_statement) (expression_case) (type_case)
 (default_case) (communication_case)] @block

(field_declaration !name type: (_) @base)
(interface_type (type_elem . (_) @base .))
(_ result: (_) @annotation @result)

; Parameters and variables

(method_declaration receiver: (_ (_ name: (_) @parameter.receiver type: (_) @annotation)))
(parameter_declaration name: (_) @parameter type: (_) @annotation)
(variadic_parameter_declaration name: (_) @parameter type: (_) @part) @annotation @type.list
(type_parameter_declaration name: (_) @variable type: (_) @annotation)
(field_declaration name: (_) @variable type: (_) @annotation)
(field_declaration !name type: [(type_identifier) @variable (qualified_type name: (_) @variable)] @annotation)

(var_spec . name: (_) @variable . value: (_) @value)
[(var_spec name: (_) @variable type: (_)? @annotation) (const_spec name: (_) @variable type: (_)? @annotation)]
(type_alias name: (_) @variable type: (_) @value)
(short_var_declaration left: (_) @variable right: (_) @value)
(range_clause left: (expression_list . (_) . (_) @variable.item) right: (_) @value)
(range_clause left: (expression_list . (_) @variable.loop) right: (_) @value)
(type_switch_statement alias: (expression_list (_) @name)
  (type_case . type: (_) @annotation . ":" @variable @target.name))
(short_var_declaration ; value, ok := ...
  left: (expression_list . (_) @part) @target.any
  right: (expression_list . [(type_assertion_expression) (index_expression)] .))
(expression_list . (_) .) @target.any
(expression_list) @target.tuple

; Imports and exports

(import_declaration) @no_mention
((import_spec path: (_ (_) @_path) @expr.builtin)
  (#match? @_path "^(archive|bufio|bytes|cmp|compress|container|context|crypto|database|debug|embed|encoding|errors|flag|fmt|go|hash|html|image|io|iter|log|maps|math|mime|net|os|path|reflect|regexp|runtime|slices|sort|strconv|strings|sync|syscall|testing|text|time|unicode|unsafe)(/|$)"))
(import_spec path: (_ (_) @name) @expr.import)
(import_spec name: (dot) @variable @target.path path: (_) @value (#set! name "*"))
(import_spec name: (package_identifier) @variable path: (_) @value)
(import_spec !name path: (_ (_) @name) @variable @value @target.module)
(source_file [
  (function_declaration name: (_) @export) @value
  (_ (_ name: [(identifier) (type_identifier)] @export @value))
  (var_declaration (var_spec_list (_ name: (_) @export @value)))])

; Calls and expressions. The grammar reads some calls of generic functions as conversions or as indexing.

(type_conversion_expression type: (generic_type type: (_) @call))
(call_expression function: (index_expression operand: (_) @call))

((call_expression function: (identifier) @_name arguments: (argument_list . (_) @part)) @expr.typed
  (#any-of? @_name "new" "make"))
((call_expression function: (identifier) @_name arguments: (argument_list . (_) @part)) @expr.any
  (#eq? @_name "append"))
(call_expression function: (_) @call @part arguments: (_) @arguments) @expr.call
(type_conversion_expression type: (_) @part) @expr.call
(selector_expression operand: (_) @object field: (_) @name) @expr.member
(qualified_type package: (_) @object name: (_) @name) @expr.member
[(identifier) (type_identifier) (package_identifier)] @expr.name
(nil) @expr.none
[(interpreted_string_literal) (raw_string_literal) (int_literal)] @expr.builtin
[(composite_literal type: (_) @part) (type_assertion_expression type: (_) @part)] @expr.typed
(index_expression operand: (_) @part) @expr.item
(unary_expression operator: "<-" operand: (_) @part) @expr.item
[(unary_expression operand: (_) @part) (slice_expression operand: (_) @part) (generic_type type: (_) @part)] @expr.any
[(parenthesized_expression) (pointer_type) (expression_list . (_) .)] @expr.any
(expression_list) @expr.tuple

; Types

((type_identifier) @type.builtin (#match? @type.builtin "^(string|bool|byte|rune|u?int\\d*|float\\d+)$"))
[(pointer_type) (parenthesized_type) (type_constraint) (type_elem) (parameter_list . (_) .)] @type.any
(parameter_declaration type: (_) @part) @type.any
(parameter_list) @type.tuple
[(slice_type element: (_) @part) (array_type element: (_) @part) (implicit_length_array_type element: (_) @part)
 (channel_type value: (_) @part)] @type.list
(map_type value: (_) @part) @type.dict
