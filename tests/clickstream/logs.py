"""Reads bytes as a log, into plain Python values."""

import io
from dataclasses import dataclass, field
from datetime import UTC, datetime

import msgspec

from clickstream.reading.reader import open_log, read_rows
from clickstream.reading.source import Source

NOW = datetime(2026, 12, 1, tzinfo=UTC)


@dataclass
class Result:
    events: list = field(default_factory=list)
    filtered: dict = field(default_factory=dict)  # line: reason
    rejected: dict = field(default_factory=dict)
    used_timezone: bool = False

    def column(self, name):
        return [event[name] for event in self.events]

    def columns(self, *names):
        return [tuple(event[name] for name in names) for event in self.events]

    @property
    def meaning(self):
        """All but where in the file each event was."""
        return self.columns("user", "time", "type", "item", "category", "value", "id")


def read(data, zone="UTC", groups=None, **settings):
    source = msgspec.convert({"files": ["log"], **settings}, Source)
    result = Result()
    with open_log(io.BytesIO(data.encode() if isinstance(data, str) else data), source) as content:
        now = int(NOW.timestamp()) * 1_000_000
        for rows in read_rows(content, source, timezone=zone, now=now, groups=groups):
            rows.events.validate(full=True)
            result.events += rows.events.to_pylist()
            result.filtered |= {row["line"]: row["reason"] for row in rows.filtered.to_pylist()}
            result.rejected |= {row["line"]: row["reason"] for row in rows.rejected.to_pylist()}
            result.used_timezone |= rows.used_timezone
    return result


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)
