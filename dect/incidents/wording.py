"""An incident as a sentence, on the site's own clock."""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from clickstream.time.calendar import Batches, moment_of
from clickstream.time.lengths import DAY
from dect.incidents.incident import Incident, Path


def sentence(incident: Incident, batches: Batches) -> str:
    observed, expected = _percentages(incident.observed, incident.expected)
    where, what = _words(incident.path)
    when = period(incident.start, incident.end, batches, ongoing=incident.ongoing)
    before = "did before" if incident.kind == "plateau" else "usually do"
    visits = _rounded(abs(incident.excess))
    told = (
        f"{where}, {observed} {what} {when}; {expected} {before}. "
        f"About {visits:,} visit{'s' * (visits != 1)} {'gained' if incident.excess > 0 else 'lost'}"
        f"{' so far' * incident.ongoing}."
    )
    if incident.scope == "site":
        return f"Many pages changed at once. {told}"
    return f"{told} The other next steps shifted with it." if incident.scope == "context" else told


def _words(path: Path) -> tuple[str, str]:
    """
    >>> _words(Path((None, "/a", "/b"), None))
    ('After entering at /a then /b', 'left the site')
    """
    steps = " then ".join(step for step in path.context if step is not None)
    if not path.context:
        return "Of all steps", "were exits" if path.target is None else f"went to {path.target}"
    if not steps:
        return "Of all sessions", f"began at {path.target}"
    where = f"After entering at {steps}" if path.context[0] is None else f"After {steps}"
    if path.target is None:
        return where, "left the site"
    return where, f"saw {path.target} again" if path.target == path.context[
        -1
    ] else f"went on to {path.target}"


def period(since: int, until: int, batches: Batches, *, ongoing: bool = False) -> str:
    """A stretch of batches in words, with no hours where it is whole days."""
    zone = ZoneInfo(batches.calendar.timezone)
    start, end = (moment_of(each).astimezone(zone) for each in (since, until))
    last = end - timedelta(microseconds=1)
    if batches.length >= DAY or start.time() == end.time() == time():
        if ongoing:
            return f"since {_day(start)}"
        return f"on {_day(start)}" if start.date() == last.date() else f"from {_day(start)} to {_day(last)}"
    if ongoing:
        return f"since {start:%H:%M} on {_day(start)}"
    if start.date() == last.date():
        return f"between {start:%H:%M} and {end:%H:%M} on {_day(start)}"
    return f"from {start:%H:%M} on {_day(start)} to {end:%H:%M} on {_day(end)}"


def _day(moment: datetime) -> str:
    return f"{moment.day} {moment:%B}"


def _percentages(one: float, other: float) -> list[str]:
    """With as many decimals as it takes to see the change.

    >>> _percentages(0.123, 0.41), _percentages(0.0031, 0.0008)
    (['12%', '41%'], ['0.31%', '0.08%'])
    >>> _percentages(0, 0.2), _percentages(0.2, 0.0001)
    (['none', '20%'], ['20%', 'almost none'])
    """
    decimals = next((d for d in range(4) if abs(one - other) * 100 * 10**d >= 3), 4)
    return [
        f"{share:.{decimals}%}" if round(share, decimals + 2) else "almost " * (share > 0) + "none"
        for share in (one, other)
    ]


def _rounded(visits: int) -> int:
    """
    >>> _rounded(314), _rounded(7)
    (310, 7)
    """
    return round(visits, 2 - len(str(visits)))
