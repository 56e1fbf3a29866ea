"""Works out which column plays which role, from the columns' names and what they hold."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from clickstream.errors import UsageError
from clickstream.reading.layout import NOBODY, TABLE_ROLES
from clickstream.reading.source import Column, fold
from clickstream.time import datetext
from trodden.init.sniff import Table

# Usual names, the likeliest first, in lower case and with no separators.
_NAMES = {
    "time": "time timestamp ts eventtime eventtimestamp datetime createdat occurredat derivedtstamp "
    "timeiso8601 timelocal originaltimestamp eventdate date day",
    "user": "user userid uid visitorid visitor customerid customer anonymousid userpseudoid distinctid "
    "clientid fullvisitorid cookieid cookie deviceid domainuserid memberid accountid username "
    "sessionid session usersession",
    "item": "item url page path uri pagepath pageurl pagelocation currenturl requesturi requesturl "
    "requestpath pathname screen screenname pagename itemid productid product sku articleid contentid "
    "query searchterm searchquery keyword",
    "type": "type eventtype event eventname action actiontype behaviortype behavior behaviour activity kind",
    "category": "category itemcategory productcategory categorycode categoryname categoryid",
    "value": "value revenue amount total price",
    "id": "id eventid messageid insertid uuid",
    "address": "clientip ip ipaddress remoteaddr remoteip remoteaddress clientaddress "
    "clienthost remotehost cip",
    "agent": "useragent httpuseragent agent ua csuseragent",
    "method": "method requestmethod httpmethod csmethod verb",
    "status": "status statuscode httpstatus responsecode responsestatus response scstatus code",
    "host": "host httphost vhost servername hostname domain",
}
_HINTS = {
    "time": "time|date|stamp|when",
    "user": "user(?!.?agent)|visitor|customer|client(?!.?ip)|member|cookie|person|shopper",
    "item": "url|uri|page|path|item|product|screen",
    "type": "type|event|action",
}
_ABSENT = frozenset(NOBODY.to_pylist())
_URL = re.compile(r"/|https?://")
_ADDRESS = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?$|[0-9a-f]{0,4}(?::[0-9a-f]{0,4}){2,7}$")
_CLOCK = re.compile(r"\d\d?:\d\d[\d:.,]*(?:\s*[AaPp][Mm])?(?:Z|\s?[-+][\d:]+)?$")
_NUMBER = re.compile(r"\D{0,4}\d[\d\s.,'eE+-]*\D{0,4}$")
_METHOD = re.compile("(?i)(GET|POST|HEAD|PUT|PATCH|DELETE|OPTIONS)$")
_STATUS = re.compile(r"[1-5]\d\d$")
# Times that look like epoch numbers, but as such would fall outside these years.
_NUMERIC_TIMES = ("%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "nanoseconds", "excel")
_YEARS = range(1990, 2100)


def choose_columns(table: Table, given: Mapping[str, Column]) -> dict[str, Column]:
    """The `columns` setting. Raises UsageError with the choices where the sample leaves a role open."""
    chooser = _Chooser(table, given)
    chooser.fill("time", chooser.time)
    for role in ("type", "category", "value", "agent"):
        chooser.fill(role, partial(chooser.named, role))
    chooser.fill("item", partial(chooser.named, "item"))
    chooser.fill_request()
    chooser.fill("user", chooser.user)
    chooser.fill("id", partial(chooser.named, "id"))
    chooser.fill("item", chooser.unnamed_item)
    chooser.fill("type", chooser.unnamed_type)
    # A column with a role's own name is read unless the settings say otherwise.
    unused = {role: "" for role in TABLE_ROLES if role != "user" and role in map(fold, table)}
    return {role: (unused | chooser.roles)[role] for role in _NAMES if role in unused | chooser.roles}


def numeric_time_format(values: list[str]) -> str | None:
    """The `time_format` for numbers that are no epoch times: 20260131, a spreadsheet's days, nanoseconds."""
    if _share(values, _is_time) > 0.5:
        return None
    fitting = (form for form in _NUMERIC_TIMES if _share(values, partial(_is_time, time_format=form)) > 0.5)
    return next(fitting, None)


class _Chooser:
    def __init__(self, table: Table, given: Mapping[str, Column]) -> None:
        self._table = table
        self.roles = dict(given)

    def fill(self, role: str, choose: Callable[[], Column]) -> None:
        if role not in self.roles and (column := choose()):
            self.roles[role] = column

    def fill_request(self) -> None:
        """Filters are for the rows of a server's log, and a shop's `status` column is none of that."""
        item = self.roles.get("item")
        if isinstance(item, str) and _share(self._table.get(item, []), _URL.match) > 0.5:
            for role in ("method", "status"):
                self.fill(role, partial(self.named, role))

    def named(self, role: str) -> Column:
        """The best-named column, followed by any that have values only where it has none."""
        names = self._ranked(role)
        if role == "type" and len(names) > 1 and _key(names[1]) == "event" and self._filled(names[1]) < 1:
            return names[1], names[0]  # Segment names an event only where its type is "track"
        if role == "item":
            names.sort(key=lambda name: _share(self._table[name], _URL.match) <= 0.5)
        chosen = names[:1]
        for name in names[1:] if role == "item" else ():
            if not any(self._overlap(name, other) for other in chosen):
                chosen.append(name)
        return tuple(chosen) if len(chosen) > 1 else next(iter(chosen), None)

    def time(self) -> Column:
        named = self._ranked("time") or self._hinted("time")
        clocks = [name for name in self._free() if _share(self._table[name], _CLOCK.match) > 0.5]
        dated = [name for name in named if name not in clocks]
        times = [name for name in dated if self._holds_times(name)] or [
            name for name in self._free() if _share(self._table[name], _is_time) > 0.5
        ]
        if not times and len(dated) == 1:
            return dated[0]
        if len(times) != 1 and not (times and times[0] in self._ranked("time")):
            spelt = [name for name in times if _share(self._table[name], str.isdigit) < 0.5]
            times = [self._only("time", spelt if len(spelt) == 1 else times)]
        has_clock = any(":" in text for text in self._table[times[0]])
        return (times[0], clocks[0]) if len(clocks) == 1 and not has_clock else times[0]

    def user(self) -> Column:
        named = self._ranked("user")
        full = [name for name in named if self._filled(name) >= 0.9]
        address = self.named("address") or self._client_host()
        if full:
            name = full[0]
        elif address:
            name = ""
        elif named:
            return tuple(named) if len(named) > 1 else named[0]
        else:
            others = [
                name for name in self._free() if not self._holds_urls(name) and not self._is_amount(name)
            ]
            likely = self._hinted("user") or [name for name in others if self._filled(name) >= 0.9]
            name = self._only("user", [name for name in likely if self._repeats(name)] or likely)
        if name and _share(self._table[name], _ADDRESS.match) <= 0.5:
            return name
        self.roles["address"] = name or address
        self.fill("host", partial(self.named, "host"))
        return None

    def unnamed_item(self) -> Column:
        free = self._free()
        urls = [name for name in free if self._holds_urls(name) and "refer" not in name.lower()]
        likely = urls or self._hinted("item") or [name for name in free if not self._is_amount(name)]
        if not likely or (len(likely) > 1 and not urls and "type" in self.roles and not self._hinted("item")):
            return None
        return self._only("item", likely)

    def unnamed_type(self) -> Column:
        typed = [name for name in self._free() if "page" in self._table[name]]
        return typed[0] if len(typed) == 1 else None

    def _client_host(self) -> str | None:
        """In older server logs the `host` is the visitor's."""
        is_request = "method" in self.roles or "status" in self.roles
        return next((name for name in self._free() if is_request and _key(name) == "host"), None)

    def _only(self, role: str, names: list[str]) -> str:
        if len(names) == 1:
            return names[0]
        choices = ", ".join(names or self._free() or self._table)
        raise UsageError(f"cannot tell which column is the {role}: choose with --{role} from {choices}")

    def _free(self) -> list[str]:
        """The columns that have no role yet, and that are not empty throughout."""
        taken = {
            fold(name)
            for column in self.roles.values()
            for name in ([column] if isinstance(column, str) else column or ())
        }
        return [
            name
            for name, texts in self._table.items()
            if fold(name) not in taken and (self._filled(name) or not texts)
        ]

    def _ranked(self, role: str) -> list[str]:
        """A nested field may go by its last name, after those at the top that do."""
        usual = _NAMES[role].split()
        ranks = {}
        for name in self._free():
            key, leaf = _key(name), _key(name.rpartition(".")[2])
            if key in usual:
                ranks[name] = (0, usual.index(key))
            elif leaf in usual and role not in ("id", "type") and not name.lower().startswith("resp_headers"):
                ranks[name] = (name.count("."), usual.index(leaf))
        return [name for name in sorted(ranks, key=ranks.__getitem__) if self._suits(role, name)]

    def _hinted(self, role: str) -> list[str]:
        return [
            name for name in self._free() if re.search(_HINTS[role], name.lower()) and self._suits(role, name)
        ]

    def _suits(self, role: str, name: str) -> bool:
        texts = self._table[name]
        shape = {"value": _NUMBER, "method": _METHOD, "status": _STATUS}.get(role)
        return not texts or shape is None or _share(texts, shape.match) >= 0.5

    def _holds_times(self, name: str) -> bool:
        return _share(self._table[name], _is_time) > 0.5 or bool(numeric_time_format(self._table[name]))

    def _holds_urls(self, name: str) -> bool:
        return _share(self._table[name], _URL.match) > 0.5

    def _is_amount(self, name: str) -> bool:
        return _share(self._table[name], re.compile(r"-?\d{1,6}[.,]\d{1,4}$").match) > 0.5

    def _filled(self, name: str) -> float:
        texts = self._table[name]
        return sum(text not in _ABSENT for text in texts) / len(texts) if texts else 1

    def _repeats(self, name: str) -> bool:
        return 1 < len(set(self._table[name])) < len(self._table[name])

    def _overlap(self, name: str, other: str) -> bool:
        return any(map(all, zip(self._table[name], self._table[other], strict=True)))


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _share(texts: list[str], test: Callable[[str], object]) -> float:
    """Of the first values that are there."""
    present = [text for text in texts if text not in _ABSENT][:200]
    return sum(bool(test(text)) for text in present) / max(1, len(present))


def _is_time(text: str, time_format: str | None = None) -> bool:
    if len(text) > 100:
        return False
    moment = None
    if time_format is None:
        moment = datetext.from_number(text) or datetext.from_iso(text)
        moment = moment or next(filter(None, datetext.from_words(text, _YEARS[10])), None)
    elif "%" not in time_format:
        moment = datetext.from_number(text, time_format)
    elif len(text) == len(time_format) + 2:
        with suppress(ValueError):
            moment = datetext.from_pattern(text, time_format, None)
    return moment is not None and 1970 + int(moment.micros // (365.2425 * datetext.DAY)) in _YEARS
