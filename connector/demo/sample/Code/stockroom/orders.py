"""Buying what is missing."""

from .shelves import Shelf

APPROVAL_EUROS = 500


def needs_approval(euros: float) -> bool:
    return euros >= APPROVAL_EUROS


def place_order(article: str, count: int, price: float) -> str:
    status = "waiting for approval" if needs_approval(count * price) else "sent"
    return f"{count} x {article}: {status}"


def restock(shelves: list[Shelf], prices: dict[str, float]) -> list[str]:
    orders = []
    for shelf in shelves:
        if missing := shelf.shortfall():
            orders.append(place_order(shelf.article, missing, prices[shelf.article]))
    return orders
