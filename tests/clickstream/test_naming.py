from random import Random

import msgspec
import pyarrow as pa
import pytest

from clickstream.event import EVENTS
from clickstream.naming.pages import name_events, name_page, name_step
from clickstream.naming.queries import query_words
from clickstream.naming.rules import Naming, Rewrite
from clickstream.reading.source import Source

PRODUCTS = {"pattern": r"^/product/\d+", "to": "/product/:id"}


def naming(**settings):
    return msgspec.convert(settings, Naming)


def named(rows, **settings):
    """Rows are (user, type, item), or a page's URL. A further column has to come through."""
    rows = [("u", "page", row) if isinstance(row, str) else row for row in rows]
    records = [dict(zip(("user", "type", "item"), row, strict=True)) for row in rows]
    table = pa.Table.from_pylist(records, EVENTS).append_column("rank", pa.array(range(len(rows))))
    result = name_events(table, naming(**settings))
    assert result.schema == table.schema
    for column in "type", "item":
        names = result[column].combine_chunks().dictionary.to_pylist()
        assert len(names) == len(set(names))
    return [(row["rank"], row["type"], row["item"]) for row in result.to_pylist()]


@pytest.mark.parametrize(
    ("url", "path", "host", "both"),
    [
        ("https://a.com/b/?c", "/b", "a.com", "a.com/b"),
        ("HTTP://ann@A.com:80#top", "/", "a.com", "a.com/"),
        ("http://a.com:8080/B//", "/B", "a.com:8080", "a.com:8080/B"),
        ("/?q=a/b", "/", "/", "/"),
        ("Home?/", "Home?/", "Home?/", "Home?/"),
    ],
)
def test_ways_to_name_a_page(url, path, host, both):
    names = [name_page(url, Naming(pages=pages)) for pages in ("path", "host", "url", "as-is")]
    assert names == [path, host, both, url]


@pytest.mark.parametrize("settings", [{}, {"pages": "url"}, {"lowercase": True, "rewrite": [PRODUCTS]}])
def test_a_table_is_named_as_each_of_its_pages_would_be(settings):
    random = Random(1)
    pieces = ["/", "/", "product/", "1", "A", "?", "#", "\n", "https://a.com"]
    rows = [
        (
            random.choice(["u", None]),
            random.choice(["page", "search"]),
            "".join(random.choices(pieces, k=size)) or None,
        )
        for size in random.choices(range(4), k=2000)
    ]
    assert named(rows, **settings) == [
        (rank, type, name_page(item, naming(**settings)) if user and item and type == "page" else item)
        for rank, (user, type, item) in enumerate(rows)
    ]


def test_a_typed_step_is_named_like_the_logs():
    rules = naming(lowercase=True, rewrite=[PRODUCTS])
    steps = "https://a.com/Product/12/?x", "/product/:id", "event:AddToCart", "page:event:X"
    assert [name_step(step, rules) for step in steps] == [
        "/product/:id",
        "/product/:id",
        "event:AddToCart",
        "page:event:x",
    ]


def test_rules_add_events_right_after_their_page_views():
    rules = [
        {"type": "purchase", "page": "/thank-you/"},
        {"type": "search", "page": "/search", "parameter": "q"},
        {"type": "view", "page": "/product/*", "item": r"sku \1"},
        {"type": "ad_click", "pattern": r"^/out\?ad=(\d+)", "item": r"ad-\1", "keep_page": False},
    ]
    rows = ["/thank-you?o=1", "/search?x=1&q=red+sh%C3%B6es#a", "/search?q=", "/product/12", "/out?ad=7"]
    assert named([*rows, ("u", "search", "/thank-you")], event=rules, rewrite=[PRODUCTS]) == [
        *[(0, "page", "/thank-you"), (0, "purchase", None)],
        *[(1, "page", "/search"), (1, "search", "red shöes"), (2, "page", "/search")],
        *[(3, "page", "/product/:id"), (3, "view", "sku 12")],
        *[(4, "ad_click", "ad-7"), (5, "search", "/thank-you")],
    ]


def test_rules_that_match_nothing_and_events_with_no_items():
    rules = [{"type": "purchase", "page": "/thank-you"}]
    assert named([("u", "page", None)], event=rules) == [(0, "page", None)]


@pytest.mark.parametrize(
    "typed",
    [
        "Café  Crème",
        "CAFE\u0301, cre\u0300me!",
        "caf%C3%A9+cr%C3%A8me",
        "caf%25C3%25A9%2520crème",
        "caf&eacute;\u00a0\uff43rème",
    ],
)
def test_a_query_has_the_same_words_however_it_came(typed):
    assert query_words(typed) == ["café", "crème"]


def test_words_keep_their_marks_and_a_bare_percent_is_not_decoded():
    assert query_words("हिन्दी 50%deal") == ["हिन्दी", "50", "deal"]


@pytest.mark.parametrize(
    ("kind", "settings", "key"),
    [
        (Naming, {"rewrite": [{"pattern": "(", "to": ""}]}, "`pattern`"),
        (Naming, {"rewrite": [{"pattern": "a", "to": r"\1"}]}, "`to`"),
        (Naming, {"event": [{"type": "buy"}]}, "`page`, `pattern` or `parameter`"),
        (Naming, {"event": [{"type": "search", "page": "/s?q="}]}, "`page` takes no query"),
        (Naming, {"event": [{"type": "buy", "page": "/a", "item": r"\1"}]}, "`item`"),
        (Source, {"encoding": "base64"}, "`encoding`"),
        (Source, {"delimiter": "ab"}, "`delimiter`"),
        (Source, {"time_format": "dd/mm/yyyy"}, "`time_format`"),
        (Source, {"timezone": "Paris"}, "`timezone`"),
        (Source, {"keep_statuses": ["ok"]}, "`keep_statuses`"),
        (Source, {"drop_urls": ["*"]}, "`drop_urls`"),
        (Source, {"columns": {"user": ""}}, "`columns.user`"),
    ],
)
def test_an_impossible_setting_is_named(kind, settings, key):
    with pytest.raises(msgspec.ValidationError, match=key):
        msgspec.convert(settings | ({"files": ["log"]} if kind is Source else {}), kind)


@pytest.mark.parametrize("url", ["/bl%C3%A5 a", "/bl%c3%a5%20a", "/blå a", "/%62la\u030a%20a/"])
def test_a_page_is_one_in_any_encoding(url):
    assert name_page(url, Naming()) == "/blå a"
    for pattern in ("^/bl%C3%A5%20a$", r"^/[\w%]+$", "^/blå a$"):
        assert name_page(url, Naming(rewrite=(Rewrite(pattern=pattern, to="/%7Eb"),))) == "/~b"


def test_a_name_that_is_typed_back_is_the_same_page():
    random = Random(1)
    for _ in range(2000):
        url = "/" + "".join(random.choices(["%", "25", "2f", "%34", "1", "%C3", "%A5", "/", "å", "%3F"], k=6))
        name = name_page(url, Naming())
        assert name_page(name, Naming()) == name, url


def test_routes_after_a_hash():
    urls = ["https://a.com/#/", "/?x=1#/cart?y=2", "/app/#!/pay/", "/help#top"]
    assert [name_page(url, Naming(hash_routes=True)) for url in urls] == ["/", "/cart", "/app/pay", "/help"]
    assert [name_page(url, Naming()) for url in urls] == ["/", "/", "/app", "/help"]
