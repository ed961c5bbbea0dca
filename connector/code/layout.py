"""Find the file that an import refers to, without knowing `sys.path`."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from connector.code.file_summary import Module

# Identifies a module or a package by its project, folders and name: (dataset_id, "src", "shop", "cart").
ModulePath = tuple[str, ...]

# A dotted name in an import statement, split at the dots: ("shop", "cart").
_ImportName = tuple[str, ...]

_FILE_SUFFIX = re.compile(r"(\(\d+\))?\.\w+$")  # RAGFlow stores a second utils.py as utils(1).py.
_MAX_MATCHES = 8  # An import that matches more modules than this under other roots is too ambiguous to follow.


def _path_parts(module: Module) -> ModulePath:
    return (module.project, *PurePosixPath(_FILE_SUFFIX.sub("", module.path)).parts)


class Layout:
    """The folders, packages and modules of one or more projects. `project_names` maps each project to its name."""

    def __init__(self, modules: Iterable[Module], project_names: Mapping[str, str]) -> None:
        self._modules = defaultdict[ModulePath, list[Module]](list)
        self._packages: set[ModulePath] = set()
        self._folder_of: dict[Module, ModulePath] = {}
        self._all_paths: set[ModulePath] = set()  # Includes folders that have no __init__.py.
        for module in modules:
            module_path = _path_parts(module)
            self._folder_of[module] = module_path[:-1]
            if module_path[-1] == "__init__":
                module_path = module_path[:-1]
                self._packages.add(module_path)
            self._modules[module_path].append(module)
            self._all_paths.update(module_path[:end] for end in range(1, len(module_path) + 1))
        self._by_import_name = defaultdict[_ImportName, list[ModulePath]](list)
        for module_path in sorted(self._all_paths):
            # A project with an __init__.py at its root is itself a package, and is imported by the project's name.
            if module_path[:1] in self._packages and (name := project_names.get(module_path[0])):
                self._by_import_name[name, *module_path[1:]].append(module_path)
            for start in range(1, len(module_path)):
                if module_path[:start] not in self._packages:  # Any folder but a package may be on `sys.path`.
                    self._by_import_name[module_path[start:]].append(module_path)

    def modules_at(self, module_path: ModulePath) -> list[Module]:
        """Return the modules with this path. There are several if files of the same name were uploaded."""
        return self._modules.get(module_path, [])

    def __contains__(self, module_path: ModulePath) -> bool:
        return module_path in self._all_paths

    def find(self, importer: Module, imported: str) -> list[ModulePath]:
        """Return the paths that the imported name may refer to, or none if the module is not among the files."""
        folder = self._folder_of[importer]
        name = tuple(filter(None, imported.split(".")))
        if leading_dots := len(imported) - len(imported.lstrip(".")):
            depth = len(folder) - leading_dots + 1
            if depth > 0 and folder[:depth] + name in self:
                return [folder[:depth] + name]
            return self._find_by_suffix(folder, name)
        for depth in range(len(folder), 0, -1):
            if folder[:depth] not in self._packages and self._may_import(importer, folder[:depth] + name):
                return [folder[:depth] + name]
        if name[0] in sys.stdlib_module_names:
            return []
        return self._find_under_other_roots(importer, name) or self._find_by_suffix(folder, name)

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
        matches = [match for match in matches if self._may_import(importer, match)] or plain_folders
        folder = self._folder_of[importer]
        for depth in range(len(folder), 0, -1):
            if nearest := [match for match in matches if match[:depth] == folder[:depth]]:
                return nearest
        return matches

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
