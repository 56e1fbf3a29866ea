"""Rolling the monthly profiles, against decoding and encoding every day of them."""

import sys
from collections.abc import Iterator

import ujson

from benchmarks.speed.measure import compare, in_turn, timed
from benchmarks.speed.workloads import Project, workload
from profiles.codec import Record, decode
from profiles.rolling import roll
from trodden.api.profiles import ProfileQuery
from trodden.project import read

_FIRST, _BEFORE_LAST, _LAST = "2026-01-01", "2026-01-27", "2026-01-28"


def rolling() -> None:
    project = Project("rolling")
    project.build(workload(10), "--only", "profiles")

    def lines(first: str, last: str) -> list[bytes]:
        query = ProfileQuery(None, None, None, first, last)
        return read(project.folder / "trodden.toml", "profiles", lambda *state: list(query.lines(*state)))

    month, today = lines(_FIRST, _BEFORE_LAST), lines(_LAST, _LAST)
    if list(roll(month, [_FIRST], [today])) != sorted(_plainly(month, today)):
        sys.exit("the two ways of rolling differ")
    ours, plain = in_turn(
        lambda: timed(lambda: list(roll(month, [_FIRST], [today]))),
        lambda: timed(lambda: list(_plainly(month, today))),
    )
    compare(
        "rolling a month of profiles, against decoding every day", ours.seconds, plain.seconds, "s", 1 / 3
    )


def _plainly(month: list[bytes], today: list[bytes]) -> Iterator[bytes]:
    new = {record["user"]: record for record in map(decode, today)}
    for record in map(decode, month):
        days = [day for day in record["days"] if day["day"] != _FIRST]
        if days := days + new.pop(record["user"], {"days": []})["days"]:
            yield _encoded({"user": record["user"], "days": days})
    yield from map(_encoded, new.values())


def _encoded(record: Record) -> bytes:
    return ujson.dumps(record, ensure_ascii=False, escape_forward_slashes=False).encode()
