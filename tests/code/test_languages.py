"""Tests of the call graph in languages other than Python. In expected results, `?` marks a possible call."""

import pytest

from connector.code import symbols
from connector.code.languages import _BY_SUFFIX
from connector.models import SOURCE_SUFFIXES
from tests.code.graphs import callers, graph_of

HELPERS = """
export function helper() {}
export default function main() {}
function hidden() {}
"""


@pytest.mark.parametrize(
    ("code", "symbol"),
    [
        ("import { helper } from './lib/util'\nfunction use() { helper() }", "helper"),
        ("import { helper as aid } from './lib/util.js'\nconst use = () => aid()", "helper"),
        ("import * as util from './lib/util'\nconst use: Job = function () { util.helper() }", "helper"),
        ("import start from '../src/lib/util'\nfunction use() { start() }", "main"),
        ("import { helper } from './lib'\nfunction use() { helper() }", "helper"),
        ("import { renamed } from './lib/index'\nfunction use() { renamed() }", "main"),
        ("import { helper } from '@/lib/util'\nfunction use() { helper() }", "helper"),
        ("import { helper } from 'src/lib/util'\nfunction use() { helper() }", "helper"),
        ("const { helper } = require('./lib/util')\nfunction use() { helper() }", "helper"),
        ("async function use() { (await import('./lib/util')).helper() }", "helper"),
    ],
)
@pytest.mark.parametrize("suffix", ["ts", "tsx", "mjs"])
def test_javascript_imports(code, symbol, suffix):
    files = {
        f"src/lib/util.{suffix}": HELPERS,
        f"src/lib/index.{suffix}": "export * from './util'\nexport { default as renamed } from './util'",
        f"src/other/util.{suffix}": HELPERS,
        f"src/user.{suffix}": code,
    }
    assert callers(files, f"lib/util.{suffix}:{symbol}") == ["use"]
    assert callers(files, f"other/util.{suffix}:{symbol}") == []


def test_a_star_export_passes_on_only_exported_names():
    files = {
        "a.ts": "export function hidden() {}",
        "b.ts": HELPERS,
        "index.ts": "export * from './a'\nexport * from './b'",
        "user.ts": "import { hidden } from '.'\nhidden()",
    }
    assert (callers(files, "a.ts:hidden"), callers(files, "b.ts:hidden")) == (["<module>"], [])


def test_a_workspace_package_is_found_by_its_folder_and_a_library_is_not():
    files = {
        "packages/tax/src/index.ts": HELPERS,
        "apps/shop/stream.ts": HELPERS,
        "apps/shop/a.ts": "import { helper } from '@shop/tax'\nfunction a() { helper() }",
        "apps/shop/b.ts": "import { helper } from 'stream'\nfunction b() { helper() }",
    }
    assert (callers(files, "index.ts:helper"), callers(files, "stream.ts:helper")) == (["a"], [])


@pytest.mark.parametrize(
    "definition",
    [
        "class Cart { add() {} }\nmodule.exports = Cart",
        "function Cart() {}\nCart.prototype.add = function () {}\nmodule.exports = Cart",
        "function Cart() {}\nCart.prototype = { add() {} }\nmodule.exports = Cart",
    ],
)
def test_commonjs_classes(definition):
    user = "const Cart = require('./cart')\nfunction Shop() { this.cart = new Cart() }\n"
    files = {"cart.js": definition, "shop.js": user + "Shop.prototype.buy = function () { this.cart.add() }"}
    assert (callers(files, "Cart.prototype.add"), callers(files, "Cart")) == (["Shop.buy"], ["Shop"])


def test_jsx_elements_call_components():
    code = "const Card = memo(() => <b />)\nfunction b() {}\nfunction Page() { return <Card>\n<Card />\n</Card> }"
    assert (callers({"page.tsx": code}, "Card"), callers({"page.tsx": code}, "b")) == (["Page", "Page"], [])


# In each language, Base declares `run`, Child implements or overrides it, and Stranger has an unrelated `run`.
CLASSES = {
    "ts": "class Base { run() {} }\nclass Child extends Base { run() {} }\nclass Stranger { run() {} }\n",
    "java": "interface Base { void run(); }\nclass Child implements Base { public void run() {} }\n"
    "class Stranger { void run() {} }\n",
    "go": "package m\ntype Base interface { run() }\ntype Child struct{}\nfunc (c *Child) run() {}\n"
    "type Stranger struct{}\nfunc (s Stranger) run() {}\n",
    "rs": "trait Base { fn run(&self); }\nstruct Child;\nimpl Base for Child { fn run(&self) {} }\n"
    "struct Stranger;\nimpl Stranger { fn new() -> Self { Self } fn run(&self) {} }\n",
}
DECLARED = (["f"], ["f?"], [])
STRANGER = ([], [], ["f"])
ANY = (["f?"], ["f?"], ["f?"])


@pytest.mark.parametrize(
    ("suffix", "code", "expected"),
    [
        ("ts", "function f(x?: Base | null) { x?.run() }", DECLARED),
        ("ts", "function f<T extends Base>(x: T) { x.run() }", DECLARED),
        ("ts", "type Alias = Base[]\nfunction f(xs: Alias) { for (const x of xs) x.run() }", DECLARED),
        ("ts", "function f(xs: Map<string, Base>) { xs.forEach(x => xs.get('a')!.run()) }", DECLARED),
        ("ts", "function f(xs: Base[]) { xs.filter(Boolean).map(x => x.run()) }", DECLARED),
        ("ts", "function f({ x }: { x: Base }) { x.run() }", DECLARED),
        ("ts", "class A { constructor(private x: Base) {} f = () => this.x.run() }", (["A.f"], ["A.f?"], [])),
        ("ts", "function each(job: (x: Base) => void) {}\nfunction f() { each(x => x.run()) }", DECLARED),
        ("ts", "async function f() { (await make()).run() }\ndeclare function make(): Promise<Base>", DECLARED),
        ("ts", "function f(x: Base) { if (x) { const x = new Stranger(); x.run() } }", STRANGER),
        ("ts", "function f() { let x; x = new Stranger(); x.run() }", STRANGER),
        ("ts", "function f(x: Stranger) { if (x) { const x = new Child() } else { x.run() } }", STRANGER),
        ("ts", "class A extends Base { f() { on(function () { this.run() }) } }", (["A.f?"], ["A.f?"], ["A.f?"])),
        ("ts", "class A extends Stranger { f() { const g = { h: () => this.run() } } }", ([], [], ["A.f"])),
        ("ts", "function f(x: any) { x.run() }", ANY),
        ("java", "class A { Base run; void f() { run.run(); } }", (["A.f"], ["A.f?"], [])),
        ("java", "class A { void f(List<Base> xs) { for (var x : xs) x.run(); } }", (["A.f"], ["A.f?"], [])),
        ("java", "class A extends Child { void f(int run) { run(); } }", ([], ["A.f"], [])),
        ("java", "class A extends Stranger { class B { void f() { run(); } } }", ([], [], ["A.B.f"])),
        ("java", "class A { void f() { { Base x; } { Stranger x; x.run(); } } }", ([], [], ["A.f"])),
        ("java", "class A { void f(Object x) { ((Stranger) x).run(); } }", ([], [], ["A.f"])),
        ("go", "func f(x Base) { x.run() }", (["f"], ["f?"], ["f?"])),  # Both types satisfy the interface.
        ("go", "func pair() (int, *Stranger) {}\nfunc f() { _, x := pair(); x.run() }", STRANGER),
        ("go", "func f(xs map[int][]Stranger) { for _, x := range xs[0] { x.run() } }", STRANGER),
        ("go", "type A struct{ Stranger }\nfunc f() { x := &A{}; x.run() }", STRANGER),
        ("go", "func f(x Base) { if x, ok := x.(Stranger); ok { x.run() } }", STRANGER),
        ("go", "func f(x Base) { switch x := x.(type) { case Stranger: x.run() } }", STRANGER),
        ("rs", "fn f(x: Box<dyn Base>) { x.run() }", DECLARED),
        ("rs", "fn f<T>(x: &T) where T: Base + Send { x.run() }", DECLARED),
        ("rs", "fn f(x: Child) { let x = Stranger::new(); x.run() }", STRANGER),
        ("rs", "fn f(x: Option<&Stranger>) { if let Some(x) = x { assert!(x.run()); } }", STRANGER),
        ("rs", "fn make() -> Result<Stranger, E> {}\nfn f() { make()?.run() }", STRANGER),
        ("rs", "struct A { run: Vec<Stranger> }\nfn f(a: A) { a.run.iter().map(|x| x.run()); }", STRANGER),
        ("rs", "enum E { A(Stranger), B }\nfn f(e: E) { match e { E::A(x) => x.run(), _ => {} } }", STRANGER),
        ("rs", "impl Base for Arc<dyn Base> { fn run(&self) { (**self).run() } }", (["Arc.run"], [], [])),
        ("rs", "fn f() { unknown().run() }", ANY),
    ],
)
def test_methods(suffix, code, expected):
    files = {f"m.{suffix}": CLASSES[suffix] + code}
    assert tuple(callers(files, f"{name}.run") for name in ("Base", "Child", "Stranger")) == expected


@pytest.mark.parametrize(
    "code",
    [
        "function apply(job) { job() }\napply(helper)",
        "function apply(options) { const job = options.job || helper; job() }",
        "function apply() { helper.call(this) }",
    ],
)
def test_an_indirect_call_is_only_possible(code):
    assert callers({"m.js": f"function helper() {{}}\n{code}"}, "helper") == ["apply?"]


def test_go_imports():
    files = {
        "router.go": "package router\nfunc New() {}",
        "errors/errors.go": "package errors\nfunc New() {}",
        "tree/node.go": "package tree\nfunc New() {}",
        "tree/walk.go": "package tree\nfunc sibling() { New() }",
        "cmd/main.go": """package main
            import ("example.org/router/v5"; t "example.org/router/v5/tree"; "example.org/other/errors")
            func a() { router.New() }
            func b() { t.New() }
            func c() { errors.New() }""",
    }
    found = [callers(files, f"{path}:New") for path in ("router.go", "node.go", "errors.go")]
    assert found == [["a"], ["b", "sibling"], []]


def test_variants_for_each_platform_are_possible():
    files = {f"lock_{name}.go": "package m\nfunc lock() {}" for name in ("unix", "windows")}
    assert callers({**files, "db.go": "package m\nfunc open() { lock() }"}, "lock_unix.go:lock") == ["open?"]


@pytest.mark.parametrize(
    ("header", "call"),
    [
        ("package shop.tax;", "Rates.of()"),
        ("package app; import shop.tax.Rates;", "Rates.of(1)"),
        ("package app; import shop.tax.*;", "Rates.of()"),
        ("package app; import static shop.tax.Rates.of;", "of()"),
        ("package app; import static shop.tax.Rates.*;", "of()"),
    ],
)
def test_java_imports_and_overloads(header, call):
    rates = "package shop.{};\nclass Rates {{\nstatic void of() {{}}\nstatic void of(int year) {{}} }}"
    files = {
        "main/Rates.java": rates.format("tax"),
        "old/Rates.java": rates.format("old"),
        "test/User.java": f"{header}\nclass User {{ void use() {{ {call}; }} }}",
    }
    assert (callers(files, "main/Rates.java:Rates.of"), callers(files, "old/Rates.java:Rates.of")) == (["User.use"], [])
    assert [each.lines for each in graph_of(files).named("of")] == [(3, 4), (3, 4)]


def test_new_calls_the_class_and_possibly_its_constructor():
    files = {"A.java": "class A {\nA() {}\nstatic A make() { return new A(); } }"}
    assert (callers(files, "A"), callers(files, "A.constructor")) == (["A.make"], ["A.make?"])


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("shop/src/cart.rs", "fn f() { crate::tax::rates::of() }"),
        ("shop/src/cart.rs", "use crate::tax::{self, rates::{of as rate}};\nfn f() { rate() }"),
        ("shop/src/cart.rs", "use super::tax::*;\nfn f(rates: u8) { rates::of() }"),
        ("shop/src/cart.rs", 'use crate::of;\nfn f() { println!("{}", of()) }'),
        ("shop/src/tax/user.rs", "fn f() { super::rates::of() }"),
        ("shop/tests/cart.rs", "use shop::tax::rates;\nfn f() { rates::of() }"),
        ("till/src/main.rs", "fn f() { shop::of() }"),
    ],
)
def test_rust_paths(path, code):
    files = {
        "shop/src/lib.rs": "pub mod tax;\npub use self::tax::rates::of;",
        "shop/src/tax/mod.rs": "pub mod rates;",
        "shop/src/tax/rates.rs": "pub fn of() {}",
        "shop/src/rates.rs": "pub fn of() {}",
        path: code,
    }
    assert (callers(files, "tax/rates.rs:of"), callers(files, "src/rates.rs:of")) == (["f"], [])


def test_an_inline_rust_module_sees_its_file():
    code = "fn of() {}\nmod tests {\nuse super::*;\nfn a() { of() }\nfn b() { super::of() } }"
    assert callers({"src/tax.rs": code}, "of") == ["tests.a", "tests.b"]


def test_super_in_a_nested_rust_module_is_the_enclosing_module():
    files = {"m.rs": "fn of() {}\nmod a { fn of() {} mod b { fn f() { super::of() } } }"}
    assert (callers(files, "m.rs:of"), callers(files, "a::of")) == ([], ["a.b.f"])


def test_a_scoped_import_that_matches_no_package_is_only_possible():
    files = {"src/store.ts": HELPERS, "src/user.ts": "import { helper } from '@library/store'\nhelper()"}
    assert callers(files, "helper") == ["<module>?"]


@pytest.mark.parametrize(
    ("code", "caller"),
    [
        ("export const save = debounce(async () => helper(), 100)", "save"),
        ("module.exports = function () { helper() }", "default"),
        ("exports.run = function () { helper() }", "run"),
        ("module.exports = class { run() { helper() } }", "default.run"),
        ("function f(x) { " + "if (x) {}\nelse " * 150 + "helper() }", "f"),
    ],
    ids=["wrapped", "function", "export", "class", "else if"],
)
def test_names_of_javascript_callers(code, caller):
    assert callers({"m.js": f"function helper() {{}}\n{code}"}, "helper") == [caller]


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("m.ts", "class A { constructor() {} }\nclass B extends A { constructor() { super() } }"),
        ("A.java", "class A { A() {} }\nclass B extends A { B() { super(); } }"),
    ],
)
def test_super_calls_the_constructor_of_the_base_class(path, code):
    assert callers({path: code}, "A.constructor") == ["B.constructor"]


def test_the_callees_of_a_type_include_its_methods_in_other_files():
    graph = graph_of({"a.go": "package m\ntype S struct{}", "b.go": "package m\nfunc (s S) Get() { f() }\nfunc f() {}"})
    assert [edge.callee.name for edge in graph.callees(graph.named("S")[0])] == ["f"]


@pytest.mark.parametrize("symbol", ["com.shop.Cart::add", "Cart#add", "Cart.add(int, String)", "Cart.java:add"])
def test_spellings_of_a_java_symbol(symbol):
    graph = graph_of({"Cart.java": "package com.shop; class Cart { void add() {} }"})
    assert [found.name for found in symbols.find(graph, symbol)] == ["Cart.add"]


def test_a_search_points_to_the_tool_for_exactly_the_files_that_it_reads():
    assert set(SOURCE_SUFFIXES) == set(_BY_SUFFIX)


def test_no_call_leads_to_an_unrelated_language():
    files = {"a.py": "class A:\n def run(self): ...", "a.go": "package a\nfunc f() { x.run() }", "a.js": "x.run()"}
    assert callers(files, "A.run") == []


@pytest.mark.parametrize(
    "symbol", ["Cart::add", "crate::cart::Cart::add", "src/cart.rs:Cart::add", "cart.rs.txt:Cart.add", "(*Cart).add"]
)
def test_spellings_of_a_symbol(symbol):
    graph = graph_of({"src/cart.rs": "struct Cart;\nimpl Cart { fn add() {} }"})
    assert [symbols.full_name(found) for found in symbols.find(graph, symbol)] == ["src/cart.rs:Cart.add"]
