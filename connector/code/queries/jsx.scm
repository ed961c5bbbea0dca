; JSX. An element with a lower-case name is an HTML tag, not a component.

((jsx_opening_element name: (_) @call) (#match? @call "^[A-Z]|\\."))
((jsx_self_closing_element name: (_) @call) (#match? @call "^[A-Z]|\\."))
(jsx_closing_element name: (_) @no_mention)
