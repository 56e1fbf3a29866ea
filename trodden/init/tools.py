"""The tools whose logs and exports are known by their columns. To add one, add it to TOOLS."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from trodden.init.table import Table, key, present

# For each role or attribute, the columns that may hold it, the best first.
Candidates = Mapping[str, tuple[str, ...]]


@dataclass(frozen=True, kw_only=True)
class Tool:
    name: str
    signs: tuple[str, ...]  # columns that no other tool has all of, with | between alternatives
    columns: Candidates
    attributes: Candidates = field(default_factory=dict)
    types: Mapping[str, str] = field(default_factory=dict)
    vague_types: tuple[str, ...] = ()
    timezone: str | None = None  # of times that name none
    pattern: str | None = None  # of its lines, if they are neither a table nor JSON

    @property
    def is_tracker(self) -> bool:
        """Whether its rows are events of many kinds, and not a server's requests."""
        return "user" in self.columns


def _under(prefix: str, *names: str) -> tuple[str, ...]:
    return tuple(f"{prefix}.{name}" for name in names)


def _properties(*names: str) -> tuple[str, ...]:
    return _under("properties", *names)


def _campaign(prefix: str) -> Candidates:
    return {name: (f"{prefix}utm_{name}",) for name in ("source", "medium", "campaign")}


_SEGMENT = Tool(
    name="Segment or RudderStack",
    signs=("anonymousId", "type", "messageId|context|properties", "timestamp|originalTimestamp|receivedAt"),
    columns={
        "user": ("anonymousId",),
        "account": ("userId",),
        "time": ("timestamp", "originalTimestamp", "receivedAt"),
        "type": ("type", "event"),
        # RudderStack's apps name a screen in `event`.
        "url": (
            "properties.url",
            "context.page.url",
            "properties.path",
            "context.page.path",
            "name",
            "event",
        ),
        "item": _properties("query", "name", "product_id", "sku"),
        "category": _properties("category"),
        "value": _properties("revenue", "total"),
        "id": ("messageId",),
        "agent": ("context.userAgent",),
        "referrer": ("properties.referrer", "context.page.referrer"),
    },
    attributes={
        "country": ("context.location.country",),
        "source": ("context.campaign.source",),
        "medium": ("context.campaign.medium",),
        "campaign": ("context.campaign.name",),
    },
    types={"screen": "page"},
    vague_types=("track",),
    timezone="UTC",
)


def _in_warehouse(table: str, sign: str, types: tuple[str, ...]) -> Tool:
    """A warehouse has a table for each type of call, and so no column for it."""
    return replace(
        _SEGMENT,
        name=f"{_SEGMENT.name}'s {table}",
        signs=("anonymous_id", "received_at", "sent_at|original_timestamp", sign),
        columns={**_SEGMENT.columns, "type": types, "url": _SEGMENT.columns["url"][:4], "id": ("id",)},
        types={},
        vague_types=(),
    )


TOOLS = (
    _SEGMENT,
    _in_warehouse("tracks", "event_text", ("event_text",)),
    _in_warehouse("pages", "path", ()),
    Tool(
        name="Amplitude",
        signs=("event_time", "event_type", "device_id", "amplitude_id|event_properties"),
        columns={
            "user": ("device_id",),
            "account": ("user_id",),
            "time": ("event_time",),
            "type": ("event_type",),
            "url": _under(
                "event_properties",
                *(
                    f"[Amplitude] {name}"
                    for name in ("Page Location", "Page URL", "Page Path", "Screen Name")
                ),
                *("page_location", "page_url", "page_path"),
            ),
            "item": _under("event_properties", "$productId", "product_id"),
            "value": _under("event_properties", "$revenue", "revenue"),
            "id": ("$insert_id", "uuid"),
            "referrer": ("event_properties.referrer",),
        },
        attributes={
            "device": ("device_family",),
            "os": ("os_name",),
            "platform": ("platform",),
            "country": ("country",),
            **_campaign("user_properties."),
        },
        types={"[Amplitude] Page Viewed": "page", "[Amplitude] Screen Viewed": "page"},
        timezone="UTC",
    ),
    Tool(
        name="PostHog",
        signs=("event", "distinct_id", "timestamp", "uuid|properties"),
        columns={
            "user": ("properties.$device_id", "distinct_id"),
            "account": _properties("$user_id"),
            "time": ("timestamp",),
            "type": ("event",),
            "url": _properties("$current_url", "$pathname", "$screen_name"),
            "item": _properties("product_id", "product"),
            "value": _properties("revenue"),
            "id": ("uuid", "id"),
            "agent": _properties("$raw_user_agent"),
            "referrer": _properties("$referrer"),
        },
        attributes={
            "device": _properties("$device_type"),
            "os": _properties("$os"),
            "browser": _properties("$browser"),
            "country": _properties("$geoip_country_code"),
            **_campaign("properties."),
        },
        types={"$pageview": "page", "$screen": "page"},
        timezone="UTC",
    ),
    Tool(
        name="Mixpanel",
        signs=(
            "event|event_name",
            "properties.distinct_id|distinct_id",
            "properties.time|insert_id",
            "properties.time|time",
        ),
        columns={
            "user": _properties("$device_id", "distinct_id"),
            "account": _properties("$user_id"),
            "time": _properties("time"),
            "type": ("event", "event_name"),
            "url": _properties("$current_url", "current_url_path", "mp_page"),
            "item": _properties("product_id", "product"),
            "value": _properties("$amount", "revenue"),
            "id": _properties("$insert_id"),
            "referrer": _properties("$referrer"),
        },
        attributes={
            "os": _properties("$os"),
            "browser": _properties("$browser"),
            "country": _properties("mp_country_code"),
            **_campaign("properties."),
        },
        types={"$mp_web_page_view": "page", "mp_page_view": "page"},
    ),
    Tool(
        name="Umami",
        signs=("website_id", "session_id", "url_path", "event_type"),
        columns={
            "user": ("session_id",),  # which is Umami's word for a visitor
            "account": ("distinct_id",),
            "time": ("created_at",),
            "type": ("event_name", "event_type"),
            "url": ("url_path",),
            "query": ("url_query",),
            "id": ("event_id",),
            "host": ("hostname",),
            "referrer": ("referrer_domain",),
        },
        attributes={**{name: (name,) for name in ("device", "os", "browser", "country")}, **_campaign("")},
        types={"1": "page", "2": "custom", "3": "link", "4": "pixel", "5": "performance"},
        timezone="UTC",
    ),
    Tool(
        name="Cloudflare",
        signs=("EdgeStartTimestamp", "ClientIP"),
        columns={
            "time": ("EdgeStartTimestamp",),
            "item": ("ClientRequestURI", "ClientRequestPath"),
            "id": ("RayID",),
            "address": ("ClientIP",),
            "agent": ("ClientRequestUserAgent",),
            "method": ("ClientRequestMethod",),
            "status": ("EdgeResponseStatus",),
            "host": ("ClientRequestHost",),
            "referrer": ("ClientRequestReferer",),
        },
        attributes={"country": ("ClientCountry",)},
    ),
    Tool(
        name="Traefik",
        signs=("RequestPath", "DownstreamStatus"),
        columns={
            "account": ("ClientUsername",),
            "time": ("StartUTC", "StartLocal", "time"),
            "item": ("RequestPath",),
            "address": ("ClientHost", "ClientAddr"),
            "agent": ("request_User-Agent",),
            "method": ("RequestMethod",),
            "status": ("DownstreamStatus",),
            "host": ("RequestHost",),
            "referrer": ("request_Referer",),
        },
        attributes={"country": ("request_Cf-Ipcountry",)},
    ),
    Tool(
        name="Caddy",
        signs=("ts", "request.uri", "request.method"),
        columns={
            "account": ("user_id",),
            "time": ("ts",),
            "item": ("request.uri",),
            "address": _under("request", "client_ip", "remote_ip", "remote_addr"),
            "agent": ("request.headers.User-Agent",),
            "method": ("request.method",),
            "status": ("status",),
            "host": ("request.host",),
            "referrer": ("request.headers.Referer",),
        },
        attributes={"country": ("request.headers.Cf-Ipcountry",)},
    ),
    Tool(
        name="AWS load balancer",
        pattern=r"^(?:\w+ )?(?P<time>\d{4}-\d\d-\d\dT\S+) (?P<balancer>\S+) \[?(?P<address>[^\s\]]+)\]?:\d+ "
        r'(?:\S+ ){4}(?P<status>\S+) (?:\S+ ){3}"(?P<method>\S+) (?P<url>.*?) [^\s"]+ ?"'
        r'(?: "(?P<agent>(?:[^"\\]|\\.)*)")?',
        signs=("balancer", "address", "status"),
        columns={
            "item": ("url",),
            **{role: (role,) for role in ("time", "address", "agent", "method", "status")},
        },
    ),
    Tool(
        name="HAProxy",
        # A connection that made no request matches too, with no method. Which headers are captured, and
        # in what order, is up to each site.
        pattern=r"(?:^|\s)(?P<address>[\da-f.:]+):\d+ \[(?P<time>\d\d/\w{3}/[\d:.]+)\] (?P<frontend>\S+)"
        r'(?: \S+ (?:[-+\d]+/){4}[+\d]+ (?P<status>-?\d+) [^{"]*'
        r"(?:\{(?P<header1>[^|}]*)\|?(?P<header2>[^|}]*)\|?(?P<header3>[^|}]*)\|?(?P<header4>[^|}]*))?"
        r'[^"]*"(?P<method>[^\s"]+) ?(?P<url>[^\s"]*))?',
        signs=("frontend", "address", "header1"),
        columns={"item": ("url",), **{role: (role,) for role in ("time", "address", "method", "status")}},
    ),
    Tool(
        name="Apache or nginx, behind a prefix",  # that syslog, Kubernetes or `docker compose logs` adds
        pattern=r"\s(?P<address>[\da-f.:]+) \S+ (?P<remote_user>\S+) \[(?P<time>\d\d/\w{3}/[^]]+)\] "
        r'"(?P<method>[^\s"]*) ?(?P<url>[^\s"]*)[^"]*" (?P<status>\d{3}) \S+'
        r'(?: "(?P<referrer>[^"]*)" "(?P<agent>[^"]*)"(?: "(?P<extra1>[^"]*)")?)?',
        signs=("remote_user", "address", "extra1"),
        columns={
            "account": ("remote_user",),
            "item": ("url",),
            **{role: (role,) for role in ("time", "address", "agent", "method", "status", "referrer")},
        },
    ),
)


def tool_of(table: Table) -> Tool | None:
    names = {*map(key, table), *(key(name.partition(".")[0]) for name in table)}
    return next(
        (tool for tool in TOOLS if all(names & set(map(key, sign.split("|"))) for sign in tool.signs)), None
    )


def spelt_in(table: Table, name: str) -> str | None:
    """A warehouse or a CSV export spells `properties.$os` as `properties_os`, or as just `$os`."""
    spellings = {key(column): column for column in reversed(table)}
    return spellings.get(key(name)) or spellings.get(key(name.removeprefix("properties.")))


def columns_in(table: Table, names: tuple[str, ...]) -> tuple[str, ...]:
    """Those of these columns that have values, as the table spells them."""
    spelt = filter(None, (spelt_in(table, name) for name in names))
    return tuple(name for name in dict.fromkeys(spelt) if present(table[name]))
