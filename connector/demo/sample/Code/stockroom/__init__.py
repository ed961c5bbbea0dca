"""An invented package for this sample: it keeps a stockroom's shelves filled."""

from .orders import restock
from .shelves import Shelf

__all__ = ["Shelf", "restock"]
