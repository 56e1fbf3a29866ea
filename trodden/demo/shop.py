"""The shop: its catalogue, its pages, and where a visitor goes from each."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Product:
    department: str
    shelf: str
    name: str
    price: float

    @property
    def page(self) -> str:
        return f"/{self.department}/{self.name}"

    @property
    def category(self) -> str:
        return f"{self.department.title()}/{self.shelf}"

    @property
    def query(self) -> str:
        return self.name.replace("-", " ")


PRODUCTS = (
    Product("camping", "Tents", "dome-tent", 189.0),
    Product("camping", "Sleeping", "down-bag", 149.0),
    Product("camping", "Cooking", "gas-stove", 45.5),
    Product("running", "Shoes", "trail-shoes", 120.0),
    Product("running", "Clothes", "rain-jacket", 89.9),
    Product("running", "Watches", "gps-watch", 229.0),
    Product("cycling", "Helmets", "road-helmet", 75.0),
    Product("cycling", "Lights", "front-light", 32.5),
    Product("cycling", "Bags", "saddle-bag", 27.0),
    Product("climbing", "Ropes", "dry-rope", 165.0),
    Product("climbing", "Harnesses", "sport-harness", 64.0),
    Product("climbing", "Shoes", "rock-shoes", 99.0),
)
DEPARTMENTS = ("camping", "running", "cycling", "climbing")
PRODUCTS_EACH = len(PRODUCTS) // len(DEPARTMENTS)
PAGES = (
    *(product.page for product in PRODUCTS),  # first, so that a product and its page share a number
    *(f"/{department}" for department in DEPARTMENTS),
    *(f"/guides/{department}" for department in DEPARTMENTS),
    *("/", "/search", "/deals", "/gift-ideas", "/cart", "/login", "/address", "/pay", "/thanks", "/help"),
)
PAGE = {page: number for number, page in enumerate(PAGES)}
GUIDES = [PAGE[f"/guides/{department}"] for department in DEPARTMENTS]
# The start of a session as a row of `link_weights`, and the exit as a column.
OUTSIDE = len(PAGES)

# From a kind of page to a kind of page. A kind in braces is one page for each department or product.
_LINKS: dict[str, dict[str, float]] = {
    "start": {"/": 45, "{department}": 15, "{product}": 20, "{guide}": 12, "/deals": 6, "/gift-ideas": 2},
    "/": {"{department}": 42, "/search": 18, "/deals": 11, "{guide}": 8, "/gift-ideas": 3, "exit": 18},
    "{department}": {"{product}": 62, "{guide}": 7, "/deals": 6, "/search": 5, "/": 4, "exit": 16},
    "{product}": {"{product}": 20, "{department}": 20, "/cart": 10, "/deals": 5, "/search": 7, "exit": 38},
    "{guide}": {"{product}": 32, "{department}": 20, "/": 6, "exit": 42},
    "/search": {"{product}": 66, "/search": 14, "/": 4, "exit": 16},
    "/deals": {"/deals": 26, "{product}": 30, "{department}": 10, "/": 7, "exit": 27},
    "/gift-ideas": {"/deals": 45, "{product}": 25, "exit": 30},
    "/cart": {"/address": 42, "/login": 24, "{department}": 10, "/help": 3, "exit": 21},
    "/login": {"/address": 84, "/help": 4, "exit": 12},
    "/address": {"/pay": 74, "/cart": 5, "/help": 3, "exit": 18},
    "/pay": {"/thanks": 82, "/help": 3, "exit": 15},
    "/thanks": {"/": 12, "/deals": 2, "exit": 86},
    "/help": {"/": 30, "/search": 10, "exit": 60},
}
_OWN_DEPARTMENT = 0.85  # how often a visitor picks a page of the department that interests them
_CART_APPEAL = (0.25, 3.2)  # for a visitor who only looks, and for one who means to buy
_GUIDE_APPEAL = (0.7, 1.8)


def link_weights(interest: int, keen: bool) -> NDArray[np.float64]:
    """How strongly each page, and the start, draws a visitor to each page and to the exit."""
    weights = np.zeros((OUTSIDE + 1, OUTSIDE + 1))
    appeal = {"/cart": _CART_APPEAL[keen], "{guide}": _GUIDE_APPEAL[keen]}
    for origin, targets in _LINKS.items():
        for target, weight in targets.items():
            spread = _spread(target, interest) * weight * appeal.get(target, 1)
            weights[_spread(origin, interest) > 0] += spread
    return weights


def _spread(kind: str, interest: int) -> NDArray[np.float64]:
    """How visits to a kind of page divide among its pages."""
    taste = np.full(len(DEPARTMENTS), (1 - _OWN_DEPARTMENT) / (len(DEPARTMENTS) - 1))
    taste[interest] = _OWN_DEPARTMENT
    shares = np.zeros(OUTSIDE + 1)
    if kind == "{product}":
        shares[: len(PRODUCTS)] = np.outer(taste, [0.5, 0.3, 0.2]).ravel()
    elif kind == "{department}":
        shares[[PAGE[f"/{department}"] for department in DEPARTMENTS]] = taste
    elif kind == "{guide}":
        shares[GUIDES] = taste
    else:
        shares[OUTSIDE if kind in ("start", "exit") else PAGE[kind]] = 1
    return shares
