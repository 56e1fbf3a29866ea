"""Snowplow's e-commerce actions, whose products and totals are entities in the `contexts` field."""

from contextlib import suppress
from typing import Any, NamedTuple

import ujson

from clickstream.reading.formats.records import text_of

_SCHEMA = "iglu:com.snowplowanalytics.snowplow.ecommerce/"


class Product(NamedTuple):
    item: str | None = None
    category: str | None = None
    value: str | None = None


def products_of(action: str | None, contexts: str | None) -> list[Product]:
    """At least one. Only a transaction has values: what each product brought, or else the whole order."""
    products = _entities(contexts, "product")
    values = [_revenue(product) if action == "transaction" else None for product in products] or [None]
    if action == "transaction" and not any(values):
        values[0] = next((text_of(each.get("revenue")) for each in _entities(contexts, "transaction")), None)
    return [
        Product(text_of(product.get("name") or product.get("id")), text_of(product.get("category")), value)
        for product, value in zip(products or [{}], values, strict=True)
    ]


def _entities(contexts: str | None, name: str) -> list[dict[str, Any]]:
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        listed = ujson.loads(contexts or "")["data"]
        return [dict(each["data"]) for each in listed if each["schema"].startswith(f"{_SCHEMA}{name}/")]
    return []


def _revenue(product: dict[str, Any]) -> str | None:
    with suppress(ValueError, TypeError, KeyError, OverflowError):
        quantity = product.get("quantity")
        return text_of(round(float(product["price"]) * float(1 if quantity is None else quantity), 6))
    return None
