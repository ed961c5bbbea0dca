"""A fake RAGFlow that serves a small Python package, and helpers for calling `ragflow_code`."""

from tests.fake.files import ServesFiles, upload

SHOP = {
    "shop/__init__.py": "",
    "shop/tax.py": "def rate():\n    return 0.2\n\ndef unused(): ...\n",
    "shop/cart.py": "from . import tax\n\nclass Cart:\n    def total(self):\n        return tax.rate()\n",
    "shop/pay.py": "from .cart import Cart\n\ndef pay(cart: Cart):\n    cart.total()\n\ndef log(x):\n    x.total()\n",
    "notes.py.md": "Not Python.",
}


async def start_shop(version):
    server = await ServesFiles(version).start()
    server.shop = server.account.add("Shop")
    for name, text in SHOP.items():
        upload(server.shop, name, text)
    return server


async def callers(assistant, symbol="rate", **arguments):
    return await assistant.call("code", symbol=symbol, relation="callers", **arguments)


def names(result):
    return [row["name"] for row in result["results"]]
