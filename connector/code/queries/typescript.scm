; Scopes

(variable_declarator name: (identifier) @name
  value: [(arrow_function) (function_expression) (generator_function)] @scope.function)
(variable_declarator name: (identifier) @name value: (parenthesized_expression (arrow_function) @scope.function))
(variable_declarator name: (identifier) @name ; A wrapped function, as in `const save = debounce(() => ...)`.
  value: (call_expression function: (_) @_wrapper
    arguments: (_ [(arrow_function) (function_expression)] @scope.function))
  (#match? @_wrapper "^(React\\.)?\\w+$"))
(variable_declarator name: (identifier) @name value: (class body: (_) @body) @scope.class)
(variable_declarator name: (identifier) @name value: [(object) @scope.object (_ . (object) @scope.object)])
(public_field_definition name: (_) @name value: [(arrow_function) (function_expression)] @scope.function)
(pair key: (property_identifier) @name value: [(arrow_function) (function_expression)] @scope.function)
(pair key: (property_identifier) @name value: (object) @scope.object)
(type_alias_declaration name: (_) @name value: (object_type) @scope.object)
(assignment_expression
  left: (member_expression object: (_) @_object property: (_) @name)
  right: [(arrow_function) (function_expression)] @scope.function
  (#any-of? @_object "exports" "module.exports"))
(program (expression_statement (assignment_expression
  left: (member_expression property: (_) @name)
  right: [(arrow_function) (function_expression)] @scope.function)
  (#not-eq? @name "exports")))
[(function_declaration name: (_) @name) (generator_function_declaration name: (_) @name)
 (function_expression name: (_) @name) (function_signature name: (_) @name) (method_definition name: (_) @name)
 (method_signature name: (_) @name) (abstract_method_signature name: (_) @name)] @scope.function
(export_statement value: [(arrow_function) (function_expression)] @scope.function (#set! name "default"))
(export_statement value: (class !name body: (_) @body) @scope.class (#set! name "default"))
(assignment_expression left: (_) @_left right: [(arrow_function) (function_expression)] @scope.function
  (#eq? @_left "module.exports") (#set! name "default"))
(assignment_expression left: (_) @_left right: (class !name) @scope.class
  (#eq? @_left "module.exports") (#set! name "default"))
[(function_expression) (generator_function)] @scope.function
[(arrow_function) (function_type) (constructor_type) (call_signature) (construct_signature)] @scope.lambda
[(class_declaration name: (_) @name body: (_) @body) (abstract_class_declaration name: (_) @name body: (_) @body)
 (interface_declaration name: (_) @name body: (_) @body) (class name: (_)? @name body: (_) @body)] @scope.class
(program (expression_statement (assignment_expression
  left: (member_expression object: (identifier) @name property: (_) @_prototype)
  right: (object) @scope.extension)
  (#eq? @_prototype "prototype")))
[(object) (object_type)] @scope.object
(internal_module name: (identifier) @name) @scope.namespace
[(for_statement) (for_in_statement) (while_statement) (do_statement) (catch_clause) (switch_body)] @block
[(if_statement (statement_block) @block) (else_clause (statement_block) @block) (try_statement body: (_) @block)]

; `Cart.prototype.add = function` and `cart.add = function` add a member to an existing function, class or object.
(program (expression_statement (assignment_expression
  left: (member_expression object: (member_expression object: (identifier) @name property: (_) @_prototype))
  right: [(arrow_function) (function_expression)]) @extension
  (#eq? @_prototype "prototype")))
(program (expression_statement (assignment_expression
  left: (member_expression object: [(identifier) @name (member_expression property: (_) @name)] @value)
  right: [(arrow_function) (function_expression)]) @extension
  (#not-match? @name "^(exports|module)$")))

(arrow_function) @arrow
(method_definition "get") @property
[(interface_declaration) (object_type)] @structural
(extends_clause value: (_) @base)
(implements_clause (_) @base)
(extends_type_clause type: (_) @base)
(object (spread_element (_) @base))
(_ return_type: (_) @annotation @result)
(return_statement (_) @result)
(arrow_function body: (expression) @result)

; Parameters and variables

(call_expression
  function: (member_expression object: (_) @value property: (_) @_method)
  arguments: (arguments . (arrow_function
    [parameter: (_) @parameter.loop parameters: (formal_parameters .
      (required_parameter !type pattern: (_) @parameter.loop))]))
  (#any-of? @_method "forEach" "map" "flatMap" "filter" "find" "findIndex" "some" "every"))
(arrow_function parameter: (_) @parameter)
(required_parameter pattern: (_) @parameter type: (_)? @annotation)
(optional_parameter pattern: (_) @parameter type: (_)? @annotation)
(required_parameter [(accessibility_modifier) "readonly"] pattern: (_) @field type: (_) @annotation)
(optional_parameter [(accessibility_modifier) "readonly"] pattern: (_) @field type: (_) @annotation)
(type_parameter name: (_) @variable constraint: (_)? @annotation)

(variable_declarator name: (_) @variable type: (_)? @annotation value: (_)? @value)
(for_in_statement left: (_) @variable.loop "of" right: (_) @value)
(catch_clause parameter: (_) @variable)
(assignment_expression left: (_) @assignment right: (_) @value)
(augmented_assignment_expression left: (_) @assignment operator: ["??=" "||="] right: (_) @value)
(type_alias_declaration value: (_) @part) @expr.typed
(type_alias_declaration name: (_) @variable) @value
(public_field_definition name: (_) @variable type: (_)? @annotation value: (_)? @value)
(property_signature name: (_) @variable type: (_) @annotation)
(pair key: (property_identifier) @variable
  value: [(identifier) (member_expression) (call_expression) (new_expression)] @value)
(object (shorthand_property_identifier) @variable @value)

(member_expression object: (this) property: (_) @name) @target.attribute
(array_pattern) @target.tuple
[(object_pattern) (rest_pattern)] @target.any
(shorthand_property_identifier_pattern) @target.path
(pair_pattern key: (_) @name value: (_) @part) @target.path
[(object_assignment_pattern left: (_) @part) (assignment_pattern left: (_) @part)] @target.any

; Imports and exports. `module.exports = value` counts as a default export, and `require` gives both kinds of export.

[(import_statement) (export_clause)] @no_mention
(_ source: (string (string_fragment) @name) @expr.import)
((call_expression function: [(identifier) (import)] @_name
  arguments: (arguments . (string (string_fragment) @name))) @expr.require
  (#any-of? @_name "require" "import"))
(import_statement (import_clause (identifier) @variable.default) source: (_) @value)
(import_statement (import_clause (namespace_import (_) @variable)) source: (_) @value)
(import_statement (import_clause (named_imports) @variable) source: (_) @value)
(import_require_clause (identifier) @variable source: (string (string_fragment) @name)) @value @expr.require
[(named_imports) (export_clause)] @target.any
[(import_specifier name: (_) @name alias: (_)? @part) (export_specifier name: (_) @name alias: (_)? @part)] @target.path

(export_statement (export_clause) @export source: (_) @value)
(export_statement "export" @value @expr.empty (export_clause) @export)
(export_statement "*" @export @target.path source: (_) @value)
(export_statement (namespace_export (_) @export) source: (_) @value)
(export_statement "default" declaration: (_ name: (_) @export) @value (#set! name "default"))
(export_statement ["default" "="] @export . (expression) @value (#set! name "default"))
(export_statement declaration: [(_ name: (_) @export) @value (_ (_ name: (identifier) @export @value))])
((assignment_expression left: (member_expression) @_left "=" @export right: (_) @value)
  (#eq? @_left "module.exports") (#set! name "default"))
((assignment_expression left: (member_expression object: (_) @_object property: (_) @export) right: (_) @value)
  (#any-of? @_object "exports" "module.exports"))

; Calls and expressions

(decorator [(identifier) (member_expression)] @call)
((call_expression function: (member_expression object: (_) @call.indirect property: (_) @_name))
  (#any-of? @_name "call" "apply"))

((call_expression function: (_) @_name type_arguments: (type_arguments . (_) @part)) @expr.typed
  (#match? @_name "^(React\\.)?(create|use)Context$"))
((call_expression function: (member_expression object: (_) @part property: (_) @_name)) @expr.any (#eq? @_name "bind"))
((call_expression function: (_) @_name arguments: (arguments . (_) @part)) @expr.any
  (#any-of? @_name "Object.freeze" "Object.assign" "Array.from"))
((call_expression function: (_) @_name arguments: (arguments . (_) @part)) @expr.any
  (#match? @_name "^(React\\.)?(memo|forwardRef|observer|useCallback|useContext)$"))
((new_expression constructor: (_) @_name type_arguments: (_) @part) @expr.typed
  (#any-of? @_name "Array" "Map" "Set" "WeakMap"))
(new_expression type_arguments: (type_arguments (_) @part .) @type.list)
(call_expression function: (_) @call @part arguments: (_) @arguments) @expr.call
(new_expression constructor: (_) @call @part arguments: (_)? @arguments) @expr.call

((member_expression object: (_) @part property: (_) @_name) @expr.any (#eq? @_name "prototype"))
(member_expression object: (_) @object property: (_) @name) @expr.member
(nested_type_identifier module: (_) @object name: (_) @name) @expr.member
[(identifier) (type_identifier) (shorthand_property_identifier)] @expr.name
(call_expression function: (super) @expr.super_constructor)
(this) @expr.self
(super) @expr.super
[(null) (undefined)] @expr.none
[(string) (template_string) (number) (regex) (true) (false)] @expr.builtin
(array) @expr.list
(subscript_expression object: (_) @part) @expr.item
(as_expression . (_) . (_) @part) @expr.typed
[(await_expression) (parenthesized_expression) (non_null_expression)] @expr.any
[(as_expression . (_) @part) (satisfies_expression . (_) @part) (generic_type name: (_) @part)] @expr.any
(binary_expression operator: ["||" "??"]) @expr.any
(binary_expression operator: "&&" right: (_) @part) @expr.any
(ternary_expression consequence: (_) @part alternative: (_) @part) @expr.any
(assignment_expression right: (_) @part) @expr.any

; Types

(literal_type) @type.none
((predefined_type) @type.builtin (#any-of? @type.builtin "string" "number" "boolean"))
(this_type) @type.self
[(type_annotation) (constraint) (union_type) (intersection_type) (parenthesized_type) (readonly_type)] @type.any
(array_type) @type.list
(tuple_type) @type.tuple
(type_query) @type.value
((generic_type name: (_) @_name type_arguments: (type_arguments . (_) @part)) @type.any
  (#any-of? @_name "Promise" "Awaited" "Readonly" "Partial" "Required" "NonNullable" "Omit" "Pick"))
((generic_type name: (_) @_name type_arguments: (type_arguments (_) @part .)) @type.list
  (#match? @_name "^((Readonly)?(Array|Set)|(Async)?Itera(ble|tor|bleIterator))$"))
((generic_type name: (_) @_name type_arguments: (type_arguments (_) @part .)) @type.dict
  (#match? @_name "^((Readonly|Weak)?Map|Record)$"))
