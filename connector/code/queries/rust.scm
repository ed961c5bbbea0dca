; Scopes. Fields have a namespace of their own, because a field and a method can share a name.

(function_item name: (_) @name body: (_) @body) @scope.function
(function_signature_item name: (_) @name) @scope.function
(closure_expression) @scope.lambda
[(struct_item name: (_) @name body: (_)? @body) (union_item name: (_) @name body: (_) @body)
 (enum_item name: (_) @name body: (_) @body) (trait_item name: (_) @name body: (_) @body)] @scope.class
(enum_variant name: (_) @name) @scope.object
(impl_item type: [
  (type_identifier) @name (generic_type type: (type_identifier) @name)
  (reference_type type: [(type_identifier) @name (primitive_type) @name (array_type) @name
    (generic_type type: (type_identifier) @name)])
  (scoped_type_identifier name: (_) @name) @value (generic_type type: (scoped_type_identifier name: (_) @name) @value)]
  body: (_) @body) @extension
(impl_item type: (pointer_type type: (_) @name) body: (_) @body) @extension
(impl_item type: (_) @name body: (_) @body) @extension
(mod_item name: (_) @name body: (_) @body) @scope.namespace
[(block) (for_expression) (if_expression condition: [(let_condition) (let_chain)])
 (while_expression) (match_arm)] @block
(macro_invocation (token_tree) @embedded)
(macro_rule right: (_) @embedded)

(impl_item trait: (_) @base)
((impl_item body: (_ (type_item name: (_) @_name type: (_) @base))) (#eq? @_name "Target")) ; Deref
(trait_item bounds: (trait_bounds (_) @base))
(enum_item name: (_) @value body: (enum_variant_list (enum_variant name: (_) @base)))
(_ return_type: (_) @annotation @result)

; Parameters and variables

(call_expression
  function: (field_expression value: (_) @value field: (_) @_method)
  arguments: (arguments (closure_expression
    parameters: (closure_parameters . [(identifier) (reference_pattern) (tuple_pattern)] @parameter.loop .)) .)
  (#any-of? @_method "map" "map_or" "map_or_else" "and_then" "filter" "filter_map" "flat_map" "find" "for_each" "any"
    "all" "position" "retain" "is_some_and"))
(closure_parameters [(identifier) (reference_pattern) (tuple_pattern)] @parameter)
(parameter pattern: (_) @parameter type: (_) @annotation)
(type_parameter name: (_) @variable bounds: (_)? @annotation)
(where_predicate left: (type_identifier) @variable bounds: (_) @annotation)
(field_declaration name: (_) @variable @target.name type: (_) @annotation (#set! namespace "field"))
(ordered_field_declaration_list "(" @variable @target.name type: (_) @annotation (#set! name "0"))

(let_declaration pattern: (_) @variable type: (_)? @annotation value: (_)? @value)
(let_condition pattern: (_) @variable value: (_) @value)
(for_expression pattern: (_) @variable.loop value: (_) @value)
(match_expression value: (_) @value body: (match_block (match_arm pattern: (match_pattern . (_) @variable))))
[(const_item name: (_) @hoisted type: (_) @annotation) (static_item name: (_) @hoisted type: (_) @annotation)]
((type_item name: (_) @hoisted type: (_) @annotation) (#eq? @hoisted "Item") (#set! name "<for>")) ; Iterator
(type_item name: (_) @hoisted type: (_) @annotation)

((tuple_struct_pattern type: (_) @_name . (_) @part) @target.item (#any-of? @_name "Some" "Ok"))
(tuple_struct_pattern type: (_) @annotation) @target.tuple
(struct_pattern type: (_) @annotation) @target.any
(field_pattern name: (_) @name pattern: (_)? @part (#set! namespace "field")) @target.path
(tuple_pattern) @target.tuple
(slice_pattern) @target.item
[(ref_pattern) (mut_pattern) (reference_pattern) (or_pattern)] @target.any
(mutable_specifier) @target.none

; Imports

(use_declaration) @no_mention
(use_declaration "use" @value @expr.empty argument: (_) @variable)
(use_declaration argument: [(identifier) (scoped_identifier) (use_wildcard)] @target.path)
(use_list [(identifier) (scoped_identifier) (use_wildcard) (self)] @target.path)
(use_list) @target.any
[(scoped_use_list path: (_) @name list: (_) @part) (use_as_clause path: (_) @name alias: (_) @part)] @target.path
; In an inline module, `super` is the enclosing inline module, or else the file.
(mod_item name: (_) @value body: (_ (mod_item body: (declaration_list "{" @variable))) (#set! name "super"))
(mod_item body: (declaration_list "{" @expr.import) (#set! name "self"))
(mod_item body: (declaration_list "{" @variable @value) (#set! name "super"))

; Calls and expressions

(call_expression function: (generic_function function: (_) @call) arguments: (_) @arguments)
(call_expression function: [(identifier) (scoped_identifier) (field_expression)] @call arguments: (_) @arguments)

((call_expression function: (field_expression value: (_) @part field: (_) @_name)) @expr.any
  (#any-of? @_name "clone" "to_owned"))
((call_expression function: (scoped_identifier path: (_) @part name: (_) @_name)) @expr.instance
  (#eq? @_name "default"))
((call_expression function: (_) @_name arguments: (arguments . (_) @part)) @expr.any
  (#match? @_name "^(Box|Rc|Arc)::(new|clone|pin)$|mem::(take|replace)$"))
((call_expression function: (_) @_name arguments: (arguments . (_) @part)) @expr.list
  (#any-of? @_name "Some" "Ok" "RefCell::new" "Mutex::new" "RwLock::new"))
(call_expression function: (_) @part) @expr.call

[(call_expression function: (field_expression value: (_) @object field: (_) @name) @expr.member)
 (generic_function function: (field_expression value: (_) @object field: (_) @name) @expr.member)]
(field_expression value: (_) @object field: (integer_literal) @name) @expr.member
((field_expression value: (_) @object field: (_) @name) @expr.member (#set! namespace "field"))
[(scoped_identifier path: (_) @object name: (_) @name)
 (scoped_type_identifier path: (_) @object name: (_) @name)] @expr.member
[(scoped_identifier path: (self) @expr.import) (scoped_type_identifier path: (self) @expr.import)]
((scoped_identifier path: (identifier) @expr.module_name) (#match? @expr.module_name "^[a-z]"))
([(type_identifier) @expr.self_class (scoped_identifier path: (identifier) @expr.self_class)
  (scoped_type_identifier path: (identifier) @expr.self_class)
  (call_expression function: (identifier) @expr.self_class)]
  (#eq? @expr.self_class "Self"))
[(identifier) (type_identifier) (crate) (super)] @expr.name
(self) @expr.self
((unary_expression) @expr.super (#eq? @expr.super "**self")) ; A wrapper forwards a trait's method to its content.
[(string_literal) (integer_literal) (char_literal) (boolean_literal)] @expr.builtin
(array_expression) @expr.list
(tuple_expression) @expr.tuple
(index_expression . (_) @part (range_expression)) @expr.any
[(index_expression . (_) @part) (try_expression)] @expr.item
[(struct_expression name: (_) @part) (type_cast_expression type: (_) @part)] @expr.typed
[(parenthesized_expression) (await_expression) (unary_expression) (bracketed_type) (unsafe_block) (else_clause)
 (match_block)] @expr.any
[(reference_expression value: (_) @part) (generic_function function: (_) @part) (generic_type type: (_) @part)
 (generic_type_with_turbofish type: (_) @part) (qualified_type type: (_) @part) (block (_) @part .)
 (match_expression body: (_) @part) (match_arm value: (_) @part)
 (if_expression consequence: (_) @part alternative: (_) @part)] @expr.any
[(return_expression) (break_expression) (continue_expression) (expression_statement ";")] @expr.none
(expression_statement) @expr.any

; Types

(primitive_type) @type.builtin
((type_identifier) @type.builtin (#eq? @type.builtin "String"))
(lifetime) @type.none
(trait_bounds (type_identifier) @type.none (#any-of? @type.none "Clone" "Copy" "Debug" "Default" "Send" "Sized" "Sync"))
[(reference_type type: (_) @part) (pointer_type type: (_) @part) (dynamic_type trait: (_) @part)
 (abstract_type trait: (_) @part)
 (type_binding type: (_) @part)] @type.any
[(trait_bounds) (bounded_type)] @type.any
(array_type element: (_) @part) @type.list
(tuple_type) @type.tuple
((generic_type type: (_) @_name type_arguments: (type_arguments (_) @part .)) @type.any
  (#match? @_name "\\b(Box|Rc|Arc|Pin|Cow|Ref|RefMut|MutexGuard)$"))
((generic_type type: (_) @_name type_arguments: (type_arguments . (_) @part)) @type.list
  (#match? @_name "\\b(Option|Result|Vec|VecDeque|HashSet|BTreeSet|RefCell|Mutex|RwLock|(Into)?Iterator)$"))
((generic_type type: (_) @_name type_arguments: (type_arguments . (_) . (_) @part)) @type.dict
  (#match? @_name "\\b(Hash|BTree)Map$"))
