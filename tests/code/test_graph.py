"""Tests of how the call graph resolves calls in Python. In expected results, `?` marks a call that is only possible."""

import gc
import weakref

import pytest

from connector.code import symbols
from connector.code.source import Syntax
from tests.code.graphs import callers, graph_of, label

HELPER = "def helper(): ..."


IMPORTS = {
    "from shop.tools.util import helper": "helper",
    "from shop.tools.util import helper as aid": "aid",
    "from shop.tools import util": "util.helper",
    "from shop.tools.util import *": "helper",
    "from shop import exported": "exported",
    "import shop": "shop.exported",
    "import shop.tools.util": "shop.tools.util.helper",
    "import shop.tools.util as short": "short.helper",
    "from .util import helper": "helper",
    "from . import util": "util.helper",
    "from ..tools.util import helper": "helper",
    "from .. import exported": "exported",
}


@pytest.mark.parametrize("top", ["shop/", "src/shop/", "repo/services/a/shop/", ""])
@pytest.mark.parametrize(("statement", "name"), IMPORTS.items())
def test_imports_in_any_layout(top, statement, name):
    files = {
        f"{top}__init__.py": "from .tools.util import helper as exported",
        f"{top}tools/util.py": HELPER,
        f"{top}tools/user.py": f"{statement}\ndef use(): {name}()",
        f"{top}other/util.py": HELPER,
    }
    assert callers(files, "tools/util.py:helper") == ["use"]
    assert callers(files, "other/util.py:helper") == []


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("from shop.tools.util import helper", "helper"),
        ("from shop.tools import util", "util.helper"),
        ("from .util import helper", "helper"),
        ("from ..tools.util import helper", "helper"),
        ("from . import util", "util.helper"),
        ("import util", "util.helper"),
    ],
)
@pytest.mark.parametrize("stored_as", ["util.py", "util(1).py"])
def test_imports_between_files_uploaded_without_folders(statement, name, stored_as):
    files = {stored_as: HELPER, "user.py": f"{statement}\ndef use(): {name}()", "other.py": HELPER}
    assert callers(files, f"{stored_as}:helper") == ["use"]
    assert callers(files, "other.py:helper") == []


def test_a_test_folder_imports_a_package_under_src():
    files = {"src/shop/util.py": HELPER, "tests/test_util.py": "from shop.util import helper\nhelper()"}
    assert callers(files, "helper") == ["<module>"]


def test_an_import_prefers_the_module_in_the_same_folder():
    files = {f"{name}/utils.py": HELPER for name in "ab"}
    files |= {f"{name}/main.py": f"from utils import helper\ndef in_{name}(): helper()" for name in "ab"}
    assert callers(files, "a/utils.py:helper") == ["in_a"]


def test_an_import_prefers_the_package_in_the_same_repository():
    files = {f"{name}/src/app/__init__.py": HELPER for name in "ab"}
    files |= {f"{name}/tests/test_app.py": f"import app\ndef in_{name}(): app.helper()" for name in "ab"}
    assert callers(files, "a/src/app/__init__.py:helper") == ["in_a"]


@pytest.mark.parametrize("library", ["json", "requests"])
def test_a_library_import_does_not_match_a_submodule_of_the_same_name(library):
    files = {
        "shop/__init__.py": "",
        f"shop/{library}.py": f"import {library}\ndef get(): {library}.get()",
        "shop/user.py": f"from {library} import get\nget()",
    }
    assert callers(files, "get") == []


def test_circular_imports_bases_and_calls_terminate():
    files = {
        "a.py": "from b import *\nfrom b import lost\nclass A(B): ...\ndef ping(): pong(); lost(); A().gone()",
        "b.py": "from a import *\nfrom a import lost\nclass B(A): ...\ndef pong(): ping()",
    }
    assert (callers(files, "ping"), callers(files, "pong")) == (["pong"], ["ping"])
    graph = graph_of(files)
    assert [edge.caller.name for edge, _ in graph.impact(graph.named("ping")[0], 10)] == ["pong"]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("def f():\n def inner(): helper()", ["f"]),
        ("def f(): return lambda: [helper() for _ in ()]", ["f"]),
        ("def f():\n class Local:\n  def method(self): helper()", ["f"]),
        ("class A:\n value = helper()", ["<module>"]),
        ("def f(value=helper()): ...", ["<module>"]),
        ("def f(value: Annotated[int, helper()]): ...", ["<module>"]),
        ("class A:\n value: t.Annotated[int, helper()]", ["<module>"]),
        ("@helper\ndef f(): ...", ["<module>"]),
        ("class A:\n def helper(self): ...\n def f(self): helper()", ["A.f"]),
        ("alias = helper\nasync def f(): await alias()", ["f"]),
        ("def set_up():\n global hook\n hook = helper\ndef f(): hook()", ["f"]),
        ("def other(): ...\nTABLE = {1: helper, 2: other}\ndef f(key): TABLE[key]()", ["f?"]),
        ("def apply(x, job): job()\ndef f(): apply(1, helper)", ["apply"]),
        ("def apply(*, job): return lambda: job()\ndef f(): apply(job=helper)", ["apply"]),
        ("class A:\n def apply(self, job): job()\n def f(self): self.apply(helper)", ["A.apply"]),
        ("def apply(x, job): job()\ndef f(): apply(helper, 1)", []),
        ("type Job = int\ndef f[T](x: T): helper()", ["f"]),
        ("def f(x): return f'{x['a']} {helper()}'", ["f"]),
        ("print 'Python 2'\ndef f(): helper()", ["f"]),
        ("def patch(cls): return cls\nhelper = patch(helper)\ndef f(): helper()", ["f"]),
        ("def f(): print(1, *helper())\ndef g(): return [*helper()]", ["f", "g"]),
        ("def apply(x, job): job()\napply(  # A comment is no argument.\n 1, helper)", ["apply"]),
        ("def f(helper): helper()", []),
        ("def f():\n def helper(): ...\n helper()", []),
        ("def f(jobs): [helper() for helper in jobs]", []),
        ("def f(thing): thing.helper()", []),
        ("# helper()\ntext = 'helper()'", []),
    ],
)
def test_scopes(code, expected):
    assert callers(f"{HELPER}\n{code}", "m.py:helper") == expected


CLASSES = """
import typing as t
class Base:
    def run(self): ...
class Child(Base):
    def run(self): ...
class Plain(Base): ...
class Stranger:
    def run(self): ...
"""


@pytest.mark.parametrize(
    "code",
    [
        "def f(x: Base): x.run()",
        "def f(x: 't.Optional[Base]'): x.run()",
        "def f(x: Base | None): x.run()",
        "def f(xs: list[Base]):\n for x in xs: x.run()",
        "def f(xs: dict[str, Base]): xs.get('a').run()",
        "def f(xs: dict[str, Base]):\n for x in xs.values(): x.run()",
        "def f(x): t.cast(Base, x).run()",
        "def make() -> Base: ...\ndef f(): make().run()",
        "def make() -> t.Iterator[Base]: ...\ndef f():\n with make() as x: x.run()",
        "class Box:\n def __init__(self, x: Base): self.x = x\ndef f(): Box(1).x.run()",
        "class Box:\n x: Base\ndef f(box: Box): box.x.run()",
        "class Box:\n @property\n def x(self) -> Base: ...\ndef f(box: Box): box.x.run()",
    ],
)
def test_a_declared_class_may_be_a_subclass(code):
    found = [callers(CLASSES + code, f"{name}.run") for name in ("Base", "Child", "Stranger")]
    assert found == [["f"], ["f?"], []]


@pytest.mark.parametrize(
    ("code", "base", "child", "stranger"),
    [
        ("def f():\n x = Base()\n x.run()", ["f"], [], []),
        ("def f(): Plain().run()", ["f"], [], []),
        ("def make(): return Child()\ndef f(): make().run()", [], ["f"], []),
        ("def f():\n with Child() as x: x.run()", [], ["f"], []),
        ("class A(Plain):\n def f(self): self.run()", ["A.f"], [], []),
        ("class A(Child):\n def run(self): super().run()", [], ["A.run"], []),
        ("class A(Plain, Child):\n def f(self): self.run()", [], ["A.f"], []),
        ("class A(Child):\n @classmethod\n def f(cls): cls().run()", [], ["A.f"], []),
        ("class A(Child):\n @classmethod\n def f(  # note\n kind): kind().run()", [], ["A.f"], []),
        ("class A:\n def f(self):\n  def g(): self.x = Child()\n  self.x.run()", [], ["A.f"], []),
        ("def f(x): x.run()", ["f?"], ["f?"], ["f?"]),
        ("def f(x): getattr(x, f'r{x}')()", ["f?"], ["f?"], ["f?"]),
        ("def f(x): (Child() if x else Stranger()).run()", [], ["f?"], ["f?"]),
        ("def f(x):\n x = x or Stranger()\n x.run()", ["f?"], ["f?"], ["f"]),
        ("def f():\n number, x = 1, Stranger()\n x.run()", [], [], ["f"]),
        ("def f(pair: tuple[Child, Stranger]):\n _, x = pair\n x.run()", [], [], ["f"]),
        ("def f():\n try: ...\n except (Child, Stranger) as x: x.run()", [], ["f?"], ["f?"]),
        ("def f(xs: dict[Base, Stranger]):\n for x in xs: x.run()", ["f?"], ["f?"], ["f?"]),
        ("def make(): yield Base()\ndef f():\n for x in make(): x.run()", ["f?"], ["f?"], ["f?"]),
        ("set_elsewhere = None\ndef f(): set_elsewhere.run()", ["f?"], ["f?"], ["f?"]),
        ("import subprocess\ndef f(x: str): subprocess.run(); x.run()", [], [], []),
    ],
)
def test_methods(code, base, child, stranger):
    found = [callers(CLASSES + code, f"{name}.run") for name in ("Base", "Child", "Stranger")]
    assert found == [base, child, stranger]


def test_a_method_that_only_one_subclass_adds_is_certain():
    code = "class Node: ...\nclass Group(Node):\n def first(self): ...\ndef f(node: Node): node.first()\n"
    assert callers(code, "Group.first") == ["f"]
    assert callers(code + "class Row(Node):\n def first(self): ...", "Group.first") == ["f?"]


def test_a_method_that_must_be_overridden_is_no_certain_callee():
    code = "class A:\n def run(self): raise NotImplementedError\n def f(self): self.run()\n"
    assert callers(code, "run") == ["A.f"]
    assert callers(code + "class B(A):\n def run(self): ...", "A.run") == ["A.f?"]


def test_instantiation_calls_the_class_and_possibly_its_constructor():
    code = f"{HELPER}\nclass A:\n def __init__(self): helper()\nclass B(A): ...\ndef f(): B()\ndef g(): f()"
    assert (callers(code, "B"), callers(code, "A"), callers(code, "__init__")) == (["f"], [], ["f?"])
    graph = graph_of(code)
    reached = graph.impact(graph.named("helper")[0], 2)
    assert [(label(edge.caller, edge), depth) for edge, depth in reached] == [("A.__init__", 1), ("f", 2)]


def test_impact_is_certain_only_along_certain_calls():
    graph = graph_of("class A:\n def run(self): ...\ndef a(x): x.run()\ndef b(): a(1)\ndef c(): A().run()")
    reached = graph.impact(graph.named("run")[0], 3)
    assert [label(edge.caller, edge) for edge, _ in reached] == ["c", "a?", "b?"]


def test_very_long_chains_of_aliases_and_bases_do_not_affect_other_calls():
    aliases = "".join(f"name{number + 1} = name{number}\n" for number in range(2000))
    classes = "".join(f"class C{number}(C{number + 1}): ...\n" for number in range(2000))
    code = f"{HELPER}\n{aliases}{classes}name2000()\nC0().run()\ndef f(): helper()"
    assert callers(code, "helper") == ["f"]


def test_a_module_is_freed_as_soon_as_its_graph_is_dropped():
    graph = graph_of(CLASSES + "global x\ndef f(x: Base):\n global y\n y = lambda: x.run()")
    assert graph.impact(graph.named("run")[0], 3)
    module = weakref.ref(graph.modules[0])
    del graph
    assert module() is None
    gc.collect()  # Tree-sitter's objects hide cycles from the collector, so a cycle through them would leak.
    assert not any(type(each) is Syntax for each in gc.get_objects())


@pytest.mark.parametrize(
    "symbol",
    ["Cart.add", "shop.Cart.add", "shop.cart.Cart.add", "cart.py:Cart.add", "src\\shop\\cart.py::Cart.add", "`add()`"],
)
def test_spellings_of_a_symbol(symbol):
    graph = graph_of({"shop/cart.py": "class Cart:\n def add(self): ..."})
    assert [symbols.full_name(found) for found in symbols.find(graph, symbol)] == ["shop/cart.py:Cart.add"]
