"""Snowplow's enriched events: 131 tab-separated fields in a fixed order, with no header."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import ujson

from clickstream.blocks import mask_of, without
from clickstream.reading.cells import Cells, part_numbers
from clickstream.reading.formats.delimited import parse_lines
from clickstream.reading.formats.lines import line_blocks
from clickstream.reading.formats.records import text_of
from clickstream.reading.formats.snowplow_shop import Product, products_of
from clickstream.reading.layout import EMPTY, Layout, Roles
from clickstream.reading.source import Source

WIDTH = 131
# The fields that may bear on an event, with their places.
FIELDS = {
    "app_id": 0,
    "platform": 1,
    "collector_tstamp": 3,
    "dvce_created_tstamp": 4,
    "event": 5,
    "event_id": 6,
    "name_tracker": 8,
    "user_id": 12,
    "user_ipaddress": 13,
    "domain_userid": 15,
    "domain_sessionidx": 16,
    "network_userid": 17,
    "geo_country": 18,
    "geo_region": 19,
    "geo_city": 20,
    "geo_region_name": 24,
    "page_url": 29,
    "page_title": 30,
    "page_referrer": 31,
    "page_urlhost": 33,
    "page_urlpath": 35,
    "refr_urlhost": 39,
    "refr_medium": 44,
    "refr_source": 45,
    "refr_term": 46,
    "mkt_medium": 47,
    "mkt_source": 48,
    "mkt_term": 49,
    "mkt_content": 50,
    "mkt_campaign": 51,
    "contexts": 52,
    "se_category": 53,
    "se_action": 54,
    "se_label": 55,
    "se_property": 56,
    "se_value": 57,
    "unstruct_event": 58,
    "tr_total": 61,
    "ti_sku": 68,
    "ti_name": 69,
    "ti_category": 70,
    "ti_price": 71,
    "ti_quantity": 72,
    "useragent": 77,
    "br_name": 78,
    "br_family": 79,
    "br_version": 80,
    "br_lang": 83,
    "os_name": 97,
    "os_family": 98,
    "os_timezone": 100,
    "dvce_type": 101,
    "dvce_ismobile": 102,
    "tr_currency": 108,
    "geo_timezone": 115,
    "mkt_network": 117,
    "domain_sessionid": 123,
    "derived_tstamp": 124,
    "event_name": 126,
    "true_tstamp": 130,
}
ROLES: Roles = {
    "user": ("domain_userid", "user_id", "network_userid"),
    "time": ("derived_tstamp",),
    "id": ("event_id",),
    "agent": ("useragent",),
    "referrer": ("page_referrer",),
    "url": ("page_url",),
    "attribute:device": ("dvce_type",),
    "attribute:os": ("os_family",),
    "attribute:browser": ("br_family",),
    "attribute:country": ("geo_country",),
    "attribute:host": ("page_urlhost",),
    "attribute:source": ("mkt_source", "refr_source"),
    "attribute:medium": ("mkt_medium", "refr_medium"),
    "attribute:campaign": ("mkt_campaign",),
}
# Snowplow's own self-describing events that are one of Trodden's types, and the field that is their item.
_KNOWN = {
    "site_search": ("search", "terms"),
    "ad_impression": ("ad_view", "bannerId"),
    "ad_click": ("ad_click", "bannerId"),
    "screen_view": ("page", "name"),
}
_SHOP_ACTION = "snowplow_ecommerce_action"
_MEANINGFUL = (
    *(name for name in FIELDS if name.startswith(("se_", "ti_", "tr_total", "event", "page_url"))),
    *("collector_tstamp", "derived_tstamp", "unstruct_event", "contexts", "refr_medium"),
)
_NO_MEDIUM = pa.array(["internal", "unknown", "invalid"])
_DECIMAL = r"^-?\d{1,20}(\.\d+)?$"


def read_text(chunks: Iterator[bytes], source: Source) -> Iterator[Cells]:
    layout = Layout.of(source, ROLES)
    layout.check(FIELDS, FIELDS)
    places = {name: place for name, place in FIELDS.items() if name in (*layout.names, *_MEANINGFUL)}
    for block in line_blocks(chunks, source):
        has_header = block.data.startswith(b"app_id\tplatform\t")
        lines, columns, faults = parse_lines(block.part(int(has_header)), "\t", WIDTH, places, _split)
        fields = {name: without(column, EMPTY) for name, column in columns.items()}
        fields["derived_tstamp"] = pc.coalesce(fields["derived_tstamp"], fields["collector_tstamp"])
        if "page_referrer" in fields:
            is_inside = mask_of(pc.equal(fields["refr_medium"], "internal"))
            fields["page_referrer"] = pc.if_else(is_inside, None, fields["page_referrer"])
        fields["refr_medium"] = without(fields["refr_medium"], _NO_MEDIUM)
        cells = Cells(lines, _meaning(fields, source) | layout.assign(fields), block.faults + faults)
        yield _with_products(cells, fields, source)


def _split(text: str) -> list[str]:
    """An editor may have trimmed the last fields, which are mostly empty."""
    row = text.split("\t")
    return row + [""] * (WIDTH - len(row)) if len(row) > FIELDS["event_name"] + 1 else row


def _meaning(fields: dict[str, pa.Array], source: Source) -> dict[str, pa.Array]:
    """The type, item, category and value, which each kind of event keeps in fields of its own."""
    kind = fields["event"]

    def by_kind(**columns: pa.Array) -> pa.Array:
        return pc.case_when(pc.make_struct(*(pc.equal(kind, name) for name in columns)), *columns.values())

    name = pc.coalesce(
        by_kind(struct=fields["se_action"], unstruct=fields["event_name"]), kind, fields["event_name"]
    )
    types = pc.if_else(pc.equal(name, "page_view"), "page", name)
    items = by_kind(
        page_view=pc.coalesce(fields["page_url"], fields["page_urlpath"]),
        struct=fields["se_label"],
        transaction_item=pc.coalesce(fields["ti_name"], fields["ti_sku"]),
    )
    for event_name, (event_type, key) in _KNOWN.items():
        rows = mask_of(pc.and_(pc.equal(kind, "unstruct"), pc.equal(name, event_name)))
        found = [_described(text, key) for text in fields["unstruct_event"].filter(rows).to_pylist()]
        items = pc.replace_with_mask(items, rows, pa.array(found, pa.string()))
        if event_name == "screen_view":
            rows &= mask_of(items.is_valid()) & (not source.keeps_type(event_name))
        types = pc.if_else(rows, event_type, types)
    return {
        "type": types,
        "item": items,
        "category": by_kind(struct=fields["se_category"], transaction_item=fields["ti_category"]),
        "value": by_kind(
            struct=fields["se_value"],
            transaction=fields["tr_total"],
            transaction_item=_revenue(fields["ti_price"], fields["ti_quantity"]),
        ),
    }


def _with_products(cells: Cells, fields: dict[str, pa.Array], source: Source) -> Cells:
    """An e-commerce action takes its own type, and counts for each of its products."""
    is_action = mask_of(pc.equal(fields["event_name"], _SHOP_ACTION))
    if not is_action.any():
        return replace(cells, parts=np.zeros(len(cells.lines), np.int32))
    actions = [_described(text, "type") for text in fields["unstruct_event"].filter(is_action).to_pylist()]
    products = list(map(products_of, actions, fields["contexts"].filter(is_action).to_pylist()))
    counts = np.ones(len(cells.lines), np.int64)
    counts[is_action] = list(map(len, products))
    rows, parts = np.repeat(np.arange(len(counts)), counts), part_numbers(counts)

    columns = {role: column.take(rows) for role, column in cells.columns.items()}
    found = dict(zip(Product._fields, zip(*chain.from_iterable(products), strict=True), strict=True))
    if not source.keeps_type(_SHOP_ACTION):
        found["type"] = tuple(
            action or _SHOP_ACTION for action, own in zip(actions, products, strict=True) for _ in own
        )
    for role, values in found.items():
        if not getattr(source.columns, role):
            columns[role] = pc.replace_with_mask(
                columns[role], is_action[rows], pa.array(values, pa.string())
            )
    if "id" in columns:  # two lines of one product are no duplicates
        numbered = pc.binary_join_element_wise(columns["id"], pa.array(parts).cast(pa.string()), "/")
        columns["id"] = pc.if_else(parts > 0, numbered, columns["id"])
    return Cells(cells.lines[rows], columns, cells.faults, parts)


def _revenue(price: pa.Array, quantity: pa.Array) -> pa.Array:
    """Price times quantity, or where either is no number the price as it stands."""
    factors = [
        pc.if_else(pc.match_substring_regex(text, _DECIMAL), text, None).cast(pa.float64())
        for text in (price, quantity)
    ]
    return pc.coalesce(pc.round(pc.multiply(*factors), 6).cast(pa.string()), price)


def _described(text: str | None, key: str) -> str | None:
    with suppress(ValueError, TypeError, KeyError):
        value = ujson.loads(text or "")["data"]["data"][key]
        return " ".join(filter(None, map(text_of, value))) if isinstance(value, list) else text_of(value)
    return None
