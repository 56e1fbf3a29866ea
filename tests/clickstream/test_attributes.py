"""Attributes and accounts, in each format."""

import json

import msgspec
import pyarrow as pa
import pytest

from tests.clickstream.logs import read
from tests.clickstream.writers import as_parquet, snowplow_line

T = 1_770_000_000
WEBKIT = "AppleWebKit/537.36 (KHTML, like Gecko)"
WINDOWS = f"Mozilla/5.0 (Windows NT 10.0; Win64; x64) {WEBKIT} Chrome/120.0.0.0 Safari/537.36"
IPHONE = f"Mozilla/5.0 (iPhone; CPU iPhone OS 17_1 like Mac OS X) {WEBKIT} Version/17.1 Mobile/15E Safari/604"


def attributes(result):
    return [
        {key.partition(":")[2]: value for key, value in event.items() if ":" in key and value}
        for event in result.events
    ]


def request(url="/", referrer="-", agent=WINDOWS, address="192.0.2.1", host=""):
    line = (
        f'{host} {address} - - [02/Mar/2026:09:00:00 +0000] "GET {url} HTTP/1.1" 200 5 "{referrer}" "{agent}"'
    )
    return line.lstrip() + "\n"


def in_each_format(records):
    flat = pa.Table.from_pylist(records).flatten()
    rows = [flat.column_names, *(row.values() for row in flat.to_pylist())]
    return {
        "csv": "\n".join(",".join(str(cell or "") for cell in row) for row in rows),
        "jsonl": "\n".join(map(json.dumps, records)),
        "parquet": as_parquet(pa.Table.from_pylist(records)),
    }


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_named_attributes_and_accounts(kind, small_blocks):
    rows = [("d1", None, "none", 2), ("d1", "7", None, None), (None, "7.0", "pro", 3), (None, "null", "x", 4)]
    records = [
        {"user": user, "time": T, "login": login, "plan_name": plan, "client": {"size": size}}
        for user, login, plan, size in rows
    ]
    named = {"plan": "Plan Name", "size": ["old_size", "client.size"], "gone": "never_there"}
    result = read(in_each_format(records)[kind], format=kind, attributes=named, columns={"account": "login"})
    assert result.columns("user", "account") == [("d1", None), ("d1", "7"), ("account:7", "7")]
    assert attributes(result) == [{"plan": "none", "size": "2"}, {}, {"plan": "pro", "size": "3"}]
    assert list(result.filtered.values()) == ["no user"]
    assert list(read(in_each_format(records)[kind], format=kind).events[0])[-1] == "part"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"attributes": {"Start": "a"}}, "field of events or sessions"),
        ({"attributes": {"a=b": "a"}}, "names of letters"),
        ({"attributes": {"a": "Client IP"}, "columns": {"address": "client_ip"}}, "addresses"),
        ({"attributes": {"a": "cs(User-Agent)"}, "format": "w3c"}, "agents"),
        ({"attributes": {"a": "b"}, "format": "sessions"}, "no columns"),
    ],
)
def test_attributes_that_are_refused(settings, message):
    with pytest.raises(msgspec.ValidationError, match=message):
        read("", **settings)


@pytest.mark.parametrize(
    ("agent", "client"),
    [
        (WINDOWS, ("desktop", "Windows", "Chrome")),
        (WINDOWS + " Edg/120.0.0.0", ("desktop", "Windows", "Edge")),
        (IPHONE, ("mobile", "iOS", "Safari")),
        (IPHONE.replace("Version/17.1", "CriOS/120.0.6099.119"), ("mobile", "iOS", "Chrome")),
        (
            f"Mozilla/5.0 (Linux; Android 14; K) {WEBKIT} Chrome/120.0.0.0 Safari/537",
            ("tablet", "Android", "Chrome"),
        ),
        (
            "Mozilla/5.0 (Android 14; Mobile; rv:121.0) Gecko/121.0 Firefox/121.0",
            ("mobile", "Android", "Firefox"),
        ),
        ("-", (None, None, None)),
    ],
)
def test_an_agent_gives_device_system_and_browser(agent, client):
    (found,) = attributes(read(request(agent=agent), format="access-log"))
    assert tuple(map(found.get, ("device", "os", "browser"))) == client


def test_where_a_request_came_from():
    log = [
        request(
            "/?utm_source=news+letter&utm_medium=e%2Dmail&utm_campaign=x",
            "https://mail.example/",
            host="a.example",
        ),
        request("/", "https://Search.example:443/?q=1", host="a.example"),
        request("/", "https://www.a.example/", host="a.example:443"),
        request("/", "http://192.0.2.9/", host="192.0.2.8"),
    ]
    off = dict.fromkeys(("device", "os", "browser"), "")
    assert attributes(read("".join(log), format="access-log", attributes=off)) == [
        {"host": "a.example", "source": "news letter", "medium": "e-mail", "campaign": "x"},
        {"host": "a.example", "source": "search.example"},
        {"host": "a.example"},
        {},
    ]


@pytest.mark.parametrize("own_hosts", [[], ["a.example"]])
def test_a_log_with_no_host_tells_its_own_referrers_from_others(own_hosts):
    log = "".join(
        request("/", first, address=f"192.0.2.{number}")
        + request("/cart", "https://a.example/", address=f"192.0.2.{number}")
        for number, first in enumerate(["-", "https://b.example/"])
    )
    found = attributes(read(log, format="access-log", own_hosts=own_hosts))
    assert [each.get("source") for each in found] == [None, None, "b.example", None]


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_ga4_attributes(kind):
    def event(visit, **parameters):
        parameters |= {"page_location": "https://Shop.example/a"}
        listed = [{"key": key, "value": {"string_value": text}} for key, text in parameters.items()]
        return {
            "event_name": "scroll",
            "event_timestamp": T * 10**6,
            "user_pseudo_id": "1.2",
            "user_id": "m1",
            "event_params": [*listed, {"key": "ga_session_number", "value": {"int_value": visit}}],
            "user_properties": [{"key": "plan", "value": {"string_value": "pro"}}],
            "device": {"category": "mobile", "operating_system": "iOS", "web_info": {"browser": "Safari"}},
            "geo": {"country": "(not set)"},
            "traffic_source": {"source": "first", "medium": "cpc", "name": "launch"},
        }

    records = [event(1), event(2), event(2, source="later")]
    data = (
        "\n".join(map(json.dumps, records)) if kind == "jsonl" else as_parquet(pa.Table.from_pylist(records))
    )
    result = read(
        data, format="ga4", attributes={"plan": "user_properties.plan"}, columns={"account": "user_id"}
    )
    common = {"device": "mobile", "os": "iOS", "browser": "Safari", "host": "shop.example", "plan": "pro"}
    assert attributes(result) == [
        common | {"source": "first", "medium": "cpc", "campaign": "launch"},
        common,
        common | {"source": "later"},
    ]
    assert result.column("account") == ["m1"] * 3


def test_snowplow_attributes_are_as_logged_or_else_from_the_request():
    common = {"domain_userid": "d", "collector_tstamp": "2026-01-02 03:04:05", "event": "page_ping"}
    common |= {"useragent": IPHONE, "page_url": "https://a.example/?utm_campaign=x"}
    log = snowplow_line(geo_country="NA", mkt_source="ads", dvce_type="Mobile", **common) + snowplow_line(
        page_referrer="https://b.example/", refr_medium="unknown", **common
    )
    implied = {"os": "iOS", "browser": "Safari", "host": "a.example", "campaign": "x"}
    assert attributes(read(log, format="snowplow")) == [
        implied | {"device": "Mobile", "country": "NA", "source": "ads"},
        implied | {"device": "mobile", "source": "b.example"},
    ]
