"""Find the files that an import refers to, from their paths alone. Each family of languages has its own rules."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from connector.code.file_summary import Module

# Identifies a module or a package by its project, folders and name: (dataset_id, "src", "shop", "cart").
ModulePath = tuple[str, ...]

# The name in an import statement, split into its parts: ("shop", "cart").
_ImportName = tuple[str, ...]

_FILE_SUFFIX = re.compile(r"(\(\d+\))?\.\w+$")  # RAGFlow stores a second utils.py as utils(1).py.
_ALIAS_PREFIXES = "@~#$"  # As in the JavaScript imports "@/cart" and "$lib/cart".
_MAX_MATCHES = 8  # An import that matches more modules than this under other roots is too ambiguous to follow.


class Layout:
    """The folders and modules of one or more projects. `project_names` maps each project to its name."""

    index_files: tuple[str, ...] = ()  # A file with one of these names is the module of its folder.
    shares_names = False  # A file can use the other names in its own module or package with no import statement.

    def __init__(self, modules: Sequence[Module], project_names: Mapping[str, str]) -> None:
        self._project_names = project_names
        self._modules = defaultdict[ModulePath, list[Module]](list)
        self._packages: set[ModulePath] = set()  # The folders that have an index file.
        self._all_paths: set[ModulePath] = set()  # Includes folders that have no index file.
        self._folder_of: dict[Module, ModulePath] = {}
        self.path_of: dict[Module, ModulePath] = {}
        for module in modules:
            file = (module.project, *PurePosixPath(_FILE_SUFFIX.sub("", module.path)).parts)
            self._folder_of[module] = file[:-1]
            if file[-1] in self.index_files:
                self._packages.add(file[:-1])
            module_path = self.path_of[module] = self._module_path(module, file)
            self._modules[module_path].append(module)
            self._all_paths.update(_with_ancestors(module_path))
        self._by_import_name = defaultdict[_ImportName, list[ModulePath]](list)
        for module_path in sorted(self._all_paths):
            for name in self._import_names(module_path):
                self._by_import_name[name].append(module_path)

    def __contains__(self, module_path: ModulePath) -> bool:
        return module_path in self._all_paths

    def modules_at(self, module_path: ModulePath) -> list[Module]:
        """Return the modules with this path: the files of a Go or Java package, or files that share a name."""
        return self._modules.get(module_path, [])

    def find(self, importer: Module, imported: str) -> list[ModulePath]:
        """Return the paths that the imported name may refer to, or none if the module is not among the files."""
        raise NotImplementedError

    def find_without_import(self, importer: Module, imported: str) -> list[ModulePath]:
        """Return the paths of a module that can be used by its name with no import statement."""
        return []

    def may_be_in_project(self, imported: str) -> bool:
        """Check whether a module that was not found may still be the project's own, rather than a library."""
        return imported.startswith(".")

    def is_standard_library(self, imported: str) -> bool:
        return False

    def _module_path(self, module: Module, file: ModulePath) -> ModulePath:
        return file[:-1] if file[-1] in self.index_files else file

    def _import_names(self, module_path: ModulePath) -> Iterator[_ImportName]:
        """Yield the names by which files elsewhere may import the module."""
        return (module_path[start:] for start in range(1, len(module_path)))

    def _nearest(self, importer: Module, matches: list[ModulePath]) -> list[ModulePath]:
        """Return the matches that share the most folders with the importer."""
        for folder in _with_ancestors(self._folder_of[importer]):
            if nearest := [match for match in matches if match[: len(folder)] == folder]:
                return nearest
        return matches


class PythonLayout(Layout):
    index_files = ("__init__",)

    def find(self, importer: Module, imported: str) -> list[ModulePath]:
        folder = self._folder_of[importer]
        name = tuple(filter(None, imported.split(".")))
        if leading_dots := len(imported) - len(imported.lstrip(".")):
            depth = len(folder) - leading_dots + 1
            if depth > 0 and folder[:depth] + name in self:
                return [folder[:depth] + name]
            return self._find_by_suffix(folder, name)
        for root in _with_ancestors(folder):
            if root not in self._packages and self._may_import(importer, root + name):
                return [root + name]
        if self.is_standard_library(imported):
            return []
        return self._find_under_other_roots(importer, name) or self._find_by_suffix(folder, name)

    def is_standard_library(self, imported: str) -> bool:
        return imported.partition(".")[0] in sys.stdlib_module_names

    def _import_names(self, module_path: ModulePath) -> Iterator[_ImportName]:
        # A project with an __init__.py at its root is itself a package, and is imported by the project's name.
        if module_path[:1] in self._packages and (name := self._project_names.get(module_path[0])):
            yield name, *module_path[1:]
        for start in range(1, len(module_path)):
            if module_path[:start] not in self._packages:  # Any folder but a package may be on `sys.path`.
                yield module_path[start:]

    def _may_import(self, importer: Module, module_path: ModulePath) -> bool:
        """Accept a package, or any module but the importer: `import json` in json.py refers to another module."""
        if module_path in self._packages:
            return True
        return module_path in self._modules and importer not in self._modules[module_path]

    def _find_under_other_roots(self, importer: Module, name: _ImportName) -> list[ModulePath]:
        """Search other roots, such as src/ or a second project. Prefer the matches nearest to the importer."""
        matches = self._by_import_name.get(name, [])
        if len(matches) > _MAX_MATCHES:
            return []
        plain_folders = [match for match in matches if match not in self._modules]
        return self._nearest(importer, [each for each in matches if self._may_import(importer, each)] or plain_folders)

    def _find_by_suffix(self, folder: ModulePath, name: _ImportName) -> list[ModulePath]:
        """Drop leading parts of the name until the rest exists at the project's root, or return the root itself.

        Files that were uploaded one by one have lost their folders. The contents of a package that were uploaded as a
        project have lost the package's name.
        """
        root = folder[:1]
        if folder != root and root not in self._packages:
            return []
        candidates = (root + name[start:] for start in range(len(name) + 1))
        return [next(candidate for candidate in candidates if candidate in self)]


class JavaScriptLayout(Layout):
    index_files = ("index",)

    def find(self, importer: Module, imported: str) -> list[ModulePath]:
        name = tuple(re.sub(r"\.[cm]?[jt]sx?$", "", imported).removesuffix("/index").split("/"))
        if name[0] in (".", ".."):
            path = self._folder_of[importer]
            for part in filter(None, name):
                if part == "..":
                    path = path[:-1]
                elif part != ".":
                    path = (*path, part)
            candidates = [path, (*path[:-1], f"{name[-1]}.d")]  # The second is a declaration file.
            if len(self._folder_of[importer]) == 1:  # Files that were uploaded one by one have lost their folders.
                candidates.append((importer.project, name[-1]))
            return [candidate for candidate in candidates if candidate in self._modules][:1]
        return self._find_alias(importer, name)

    def _find_alias(self, importer: Module, name: _ImportName) -> list[ModulePath]:
        """Match an alias or a workspace package by its folders, since tsconfig.json and package.json are not read."""
        alias = tuple(filter(None, (name[0].lstrip(_ALIAS_PREFIXES), *name[1:])))
        package = name[1:] if name[0].startswith("@") and len(name) > 1 else name
        spellings = [(package[0], "src", *package[1:]), (*package, "src"), ("packages", *package), ("libs", *package)]
        # A lone name is nearly always a library, even if a file has that name.
        for spelling in [alias, *spellings] if len(name) > 1 else spellings:
            matches = [match for match in self._by_import_name.get(spelling, ()) if match in self._modules]
            if matches := self._nearest(importer, matches):
                return matches if len(matches) <= _MAX_MATCHES else []
        return []

    def may_be_in_project(self, imported: str) -> bool:
        return imported.startswith((".", *_ALIAS_PREFIXES))


class GoLayout(Layout):
    """An import path is a module's path followed by folders. go.mod is not read, so the module's path is inferred."""

    shares_names = True

    def __init__(self, modules: Sequence[Module], project_names: Mapping[str, str]) -> None:
        super().__init__(modules, project_names)
        # For each root folder, the number of imports that each candidate module path would resolve.
        self._import_counts = defaultdict[ModulePath, Counter[_ImportName]](Counter)
        for imported in {imported for module in modules for imported in module.imports}:
            for root, prefix, _ in self._interpretations(imported):
                self._import_counts[root][prefix] += 1

    def find(self, importer: Module, imported: str) -> list[ModulePath]:
        """Accept a folder only under the module path that resolves the most imports below the same root."""
        accepted: dict[ModulePath, int] = {}
        for root, prefix, path in self._interpretations(imported):
            counts = self._import_counts[root]
            is_inside_module = root == path and any(
                folder in self._import_counts or folder in self._modules for folder in _with_ancestors(root[:-1])
            )
            if not is_inside_module and counts[prefix] == max(counts.values()):
                accepted[path] = max(accepted.get(path, 0), counts[prefix])
        return self._nearest(importer, [path for path, count in accepted.items() if count == max(accepted.values())])

    def _interpretations(self, imported: str) -> Iterator[tuple[ModulePath, _ImportName, ModulePath]]:
        """Yield each way to read the import: the module's root folder, the module's path, and the package."""
        name = tuple(imported.split("/"))
        shortest_module_path = 3 if name[0] == "github.com" else 1  # github.com/owner/repository
        for start in range(shortest_module_path, len(name)):
            for path in self._by_import_name.get(name[start:], ()):
                if path in self._modules:
                    yield path[: start - len(name)], name[:start], path
        for path in self._by_import_name.get(("package", package_name(imported)), ()):
            yield path, name, path

    def _module_path(self, module: Module, file: ModulePath) -> ModulePath:
        return file[:-1]

    def _import_names(self, module_path: ModulePath) -> Iterator[_ImportName]:
        yield from super()._import_names(module_path)
        # The root package of a module is known only by the name that it declares.
        yield from {("package", module.package) for module in self.modules_at(module_path)}


class JavaLayout(Layout):
    """A file belongs to the package that it declares, whichever folder it is in."""

    shares_names = True

    def find(self, importer: Module, imported: str) -> list[ModulePath]:
        matches = self._by_import_name.get((imported,), [])
        return [match for match in matches if match[0] == importer.project] or matches

    def _module_path(self, module: Module, file: ModulePath) -> ModulePath:
        return module.project, module.package


class RustLayout(Layout):
    index_files = ("lib", "main", "mod")
    shares_names = True

    def __init__(self, modules: Sequence[Module], project_names: Mapping[str, str]) -> None:
        roots = (module for module in modules if PurePosixPath(module.path).stem in ("lib", "main"))
        self._crates = {(module.project, *PurePosixPath(module.path).parent.parts) for module in roots}
        super().__init__(modules, project_names)

    def find(self, importer: Module, imported: str) -> list[ModulePath]:
        path, folder = self.path_of[importer], self._folder_of[importer]
        if imported == "self":
            return [path]
        if imported == "super":
            return [path[:-1]]
        if imported == "crate":
            return [next((root for root in _with_ancestors(folder) if root in self._crates), folder)]
        if folder not in self._modules and (*folder, imported) in self._modules:  # A module beside a test or example.
            return [(*folder, imported)]
        return self._nearest(importer, self._by_import_name.get((imported,), []))

    find_without_import = find

    def _import_names(self, module_path: ModulePath) -> Iterator[_ImportName]:
        """Cargo.toml is not read, so a crate is named after its folder, or after the project."""
        if module_path in self._crates:
            names = [self._project_names.get(module_path[0], ""), *module_path[1:]]
            yield (next((name for name in reversed(names) if name != "src"), "").replace("-", "_"),)


def package_name(import_path: str) -> str:
    """Return the name that a Go package has by convention: the last word of its import path, before any version."""
    return str(re.split(r"\W", re.sub(r"[./]v\d+$", "", import_path))[-1])


def _with_ancestors(path: ModulePath) -> Iterator[ModulePath]:
    """Yield the path, and then each folder above it."""
    return (path[:end] for end in range(len(path), 0, -1))
