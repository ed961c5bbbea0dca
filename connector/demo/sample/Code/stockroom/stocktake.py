"""The monthly count."""

from . import restock
from .shelves import BoxedShelf, Shelf


def run_stocktake() -> None:
    shelves = [Shelf("gasket", 1, 4), BoxedShelf("bolt", 12, 50)]
    for order in restock(shelves, {"gasket": 180.0, "bolt": 0.4}):
        print(order)
