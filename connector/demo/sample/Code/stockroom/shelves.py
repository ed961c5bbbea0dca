"""What is in stock."""


class Shelf:
    def __init__(self, article: str, count: int, minimum: int) -> None:
        self.article = article
        self.count = count
        self.minimum = minimum

    def shortfall(self) -> int:
        return max(self.minimum - self.count, 0)


class BoxedShelf(Shelf):
    """For articles that come in boxes of ten."""

    def shortfall(self) -> int:
        boxes = (super().shortfall() + 9) // 10
        return boxes * 10
