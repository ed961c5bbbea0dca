"""Which file an import means, with no `sys.path` to go by."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from connector.code.model import Module

# A module or a package: its project, then its folders and its name. ("Shop", "src", "shop", "cart")
Place = tuple[str, ...]

_ENDING = re.compile(r"(\(\d+\))?\.\w+$")  # RAGFlow stores a second utils.py as utils(1).py.
_MOST_NAMESAKES = 8


def _parts(module: Module) -> Place:
    return (module.project, *PurePosixPath(_ENDING.sub("", module.path)).parts)


class Layout:
    def __init__(self, modules: Iterable[Module], project_names: Mapping[str, str]) -> None:
        self._modules = defaultdict[Place, list[Module]](list)
        self._packages: set[Place] = set()
        self._folder_of: dict[Module, Place] = {}
        self._places: set[Place] = set()  # With the folders that have no __init__.py.
        for module in modules:
            place = _parts(module)
            self._folder_of[module] = place[:-1]
            if place[-1] == "__init__":
                place = place[:-1]
                self._packages.add(place)
            self._modules[place].append(module)
            self._places.update(place[:end] for end in range(1, len(place) + 1))
        self._by_import_name = defaultdict[tuple[str, ...], list[Place]](list)
        for place in sorted(self._places):
            if place[:1] in self._packages and (name := project_names.get(place[0])):
                self._by_import_name[name, *place[1:]].append(place)  # The project is the package's own folder.
            for start in range(1, len(place)):
                if place[:start] not in self._packages:  # A package's folder is never on the path.
                    self._by_import_name[place[start:]].append(place)

    def modules_at(self, place: Place) -> list[Module]:
        return self._modules.get(place, [])

    def __contains__(self, place: Place) -> bool:
        return place in self._places

    def find(self, importer: Module, imported: str) -> list[Place]:
        """Where the imported module may be. Empty if it is not among the files."""
        folder, name = self._folder_of[importer], tuple(filter(None, imported.split(".")))
        if dots := len(imported) - len(imported.lstrip(".")):
            depth = len(folder) - dots + 1
            if depth > 0 and folder[:depth] + name in self:
                return [folder[:depth] + name]
            return self._without_its_top(folder, name)
        for depth in range(len(folder), 0, -1):
            if folder[:depth] not in self._packages and self._may_import(importer, folder[:depth] + name):
                return [folder[:depth] + name]
        if name[0] in sys.stdlib_module_names:
            return []
        return self._elsewhere(importer, name) or self._without_its_top(folder, name)

    def _may_import(self, importer: Module, place: Place) -> bool:
        """A json.py that says `import json` means another one."""
        return place in self._packages or (place in self._modules and importer not in self._modules[place])

    def _elsewhere(self, importer: Module, name: tuple[str, ...]) -> list[Place]:
        """Under another root, such as src/ or a second project. The nearest wins."""
        places = self._by_import_name.get(name, [])
        if len(places) > _MOST_NAMESAKES:
            return []
        folders = [place for place in places if place not in self._modules]
        places = [place for place in places if self._may_import(importer, place)] or folders
        folder = self._folder_of[importer]
        for depth in range(len(folder), 0, -1):
            if near := [place for place in places if place[:depth] == folder[:depth]]:
                return near
        return places

    def _without_its_top(self, folder: Place, name: tuple[str, ...]) -> list[Place]:
        """Files that were uploaded one by one have lost their folders, and a package's contents its name."""
        top = folder[:1]
        if folder != top and top not in self._packages:
            return []
        endings = (top + name[start:] for start in range(len(name) + 1))
        return [next(place for place in endings if place in self)]
