; Scopes. Methods have a namespace of their own, because a variable and a method can share a name.

(package_declaration [(identifier) (scoped_identifier)] @package)
[(class_declaration name: (_) @name body: (_) @body) (interface_declaration name: (_) @name body: (_) @body)
 (enum_declaration name: (_) @name body: (_) @body) (record_declaration name: (_) @name)
 (annotation_type_declaration name: (_) @name body: (_) @body)] @scope.class
(object_creation_expression type: (_) @value (class_body "{" @base) @scope.class)
(enum_constant body: (_) @scope.class)
([(method_declaration name: (_) @name) (annotation_type_element_declaration name: (_) @name)] @scope.function
  (#set! namespace "method"))
([(constructor_declaration name: (_) @name) (compact_constructor_declaration name: (_) @name)] @scope.function
  (#set! name "constructor"))
(lambda_expression) @scope.lambda
[(block) (constructor_body) (for_statement) (enhanced_for_statement) (catch_clause) (try_with_resources_statement)
 (switch_block)] @block

(superclass (_) @base)
(super_interfaces (type_list (_) @base))
(extends_interfaces (type_list (_) @base))
(method_declaration type: (_) @annotation @result)

; Parameters and variables

(method_invocation object: (_) @value name: (_) @_method
  arguments: (argument_list . (lambda_expression parameters: (identifier) @parameter.loop))
  (#any-of? @_method "forEach" "map" "flatMap" "filter" "anyMatch" "allMatch" "noneMatch" "removeIf" "ifPresent"))
(lambda_expression parameters: [(identifier) @parameter (inferred_parameters (_) @parameter)])
(formal_parameter type: (_) @annotation name: (_) @parameter)
(spread_parameter (_) @part . (variable_declarator name: (_) @parameter)) @annotation @type.list
(type_parameter (type_identifier) @variable (type_bound)? @annotation)
(local_variable_declaration type: (_) @annotation
  declarator: (variable_declarator name: (_) @variable value: (_)? @value))
(field_declaration type: (_) @annotation declarator: (variable_declarator name: (_) @variable))
(constant_declaration type: (_) @annotation declarator: (variable_declarator name: (_) @variable))
(enhanced_for_statement type: (_) @annotation name: (_) @variable.loop value: (_) @value)
(resource type: (_) @annotation name: (_) @variable value: (_) @value)
(catch_formal_parameter (catch_type) @annotation name: (_) @variable)
(instanceof_expression right: (_) @annotation name: (_) @variable)
(type_pattern . (_) @annotation (identifier) @variable .)
(enum_constant name: (_) @variable.self)

; Imports and exports. By convention, the names of packages and methods start in lower case.

[(import_declaration) (package_declaration)] @no_mention
((scoped_identifier) @expr.builtin (#match? @expr.builtin "^javax?\\.[^A-Z]+$"))
((scoped_identifier) @expr.import (#match? @expr.import "^[^A-Z]+$"))
((scoped_identifier scope: (identifier) @expr.import) (#match? @expr.import "^[^A-Z]+$"))
((scoped_type_identifier) @expr.import (#match? @expr.import "^[^A-Z]+$"))
(import_declaration (scoped_identifier) @value (asterisk) @variable @target.path)
((import_declaration "static" (scoped_identifier scope: (_) @object
  name: (_) @name @variable @target.name) @value @expr.member .)
  (#match? @name "^[a-z]") (#set! namespace "method"))
(import_declaration (scoped_identifier name: (_) @variable) @value .)
(program (_ name: (identifier) @export @value body: (_)))

; Calls and expressions

(method_invocation object: (_) @object name: (_) @call @part @expr.member (#set! namespace "method")) @expr.call
(method_invocation !object name: (_) @call @part @expr.name (#set! namespace "method")) @expr.call
(explicit_constructor_invocation constructor: [(this) @expr.self_constructor (super) @expr.super_constructor] @call)
(object_creation_expression type: (_) @call @part) @expr.call
(method_reference . (_) @object (identifier) @expr.member . (#set! namespace "method"))

(field_access object: (_) @part field: (this)) @expr.instance
(field_access object: (_) @object field: (_) @name) @expr.member
(scoped_identifier scope: (_) @object name: (_) @name) @expr.member
(scoped_type_identifier . (_) @object (type_identifier) @name .) @expr.member
[(identifier) (type_identifier)] @expr.name
(this) @expr.self
(super) @expr.super
(null_literal) @expr.none
[(string_literal) (class_literal)] @expr.builtin
(array_access array: (_) @part) @expr.item
(cast_expression type: (_) @part) @expr.typed
[(parenthesized_expression) (generic_type . (_) @part) (assignment_expression right: (_) @part)] @expr.any
(ternary_expression consequence: (_) @part alternative: (_) @part) @expr.any

; Types

((type_identifier) @type.none (#eq? @type.none "var"))
((type_identifier) @type.builtin (#any-of? @type.builtin "String" "StringBuilder" "Integer" "Long" "Boolean"))
[(integral_type) (floating_point_type) (boolean_type) (void_type)] @type.builtin
[(type_bound) (catch_type) (wildcard (_) @part .) (annotated_type (_) @part .)] @type.any
(array_type element: (_) @part) @type.list
((generic_type . (_) @_name (type_arguments (_) @part .)) @type.list
  (#match? @_name "^((Array|Linked|Immutable)?List|(Hash|LinkedHash|Tree|Sorted|Enum|Immutable)?Set|(Array)?Deque|Queue|Stack|Collection|Iterable|(List)?Iterator|Stream|Optional|Supplier|ThreadLocal|AtomicReference|Map\\.Entry)$"))
((generic_type . (_) @_name (type_arguments (_) @part .)) @type.dict
  (#match? @_name "^((Concurrent|Linked|Identity|Weak)?Hash|Concurrent|Tree|Sorted|Enum|Immutable)?Map$"))
