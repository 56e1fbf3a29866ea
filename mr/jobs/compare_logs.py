"""Job: compare the stored rows of a log with those of its successor, and write the ones that stay."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import pyarrow.compute as pc
from msgspec import Struct

from clickstream.blocks import Ints, Mask, compact, whole
from clickstream.event import EVENTS
from clickstream.time.calendar import Calendar
from clickstream.time.lengths import DAY
from mr.runtime.job import Job
from storage import revisions
from storage.files import File
from storage.matching import Match, match, row_starts
from storage.pieces import by_reason, write_events

# How the old content is known to stand to the new one.
Relation = Literal[
    "overwritten",  # the new took its name, and it is gone
    "renamed",  # the new took its name, but one of the two only moved
    "spared",  # its rows were restored, so only those that the new repeats may go
    "without ids",  # the new has ids that it lacks, so its events are known by user and time
    "longer",  # the new may be a copy of its start
]


class Comparison(Struct, frozen=True):
    number: int
    relation: Relation
    old: list[File]
    new: list[File]
    common: list[File] = []  # the lines that both begin with, which are stored once
    further: list[File] = []  # other logs that may have taken over old rows
    rejects: list[File] = []  # of the old
    erased: int | None = None  # the old one's events up to this instant have expired
    last_line: int | None = None  # of the new, if it has no newline
    had_wrong_clock: bool = False


class Cut(Struct, frozen=True):
    """What is left of an old file of events or of rejected rows."""

    remains: File | None
    rows: int = 0  # of events, that went
    lost: int = 0  # those of them that no new log has
    rejected: dict[str, int] = {}  # that went, by reason


class Compared(Struct, frozen=True):
    number: int
    is_copy: bool = False  # the new content is only the start of the old
    cuts: dict[str, Cut] = {}  # by path
    doubtful: int = 0  # rows that stay, though they may have been meant to go

    @property
    def rows(self) -> int:
        return sum(cut.rows for cut in self.cuts.values())


class CompareLogs(Job[str, Comparison, Compared]):
    """Its spec is the time zone."""

    def mapper(self, _: None, task: Comparison) -> Iterator[tuple[None, Compared]]:
        old, new = task.old + task.common, task.new + task.common
        yield None, self._compare(task, match(self.store, Calendar(self.spec), old, new, task.further))

    def _compare(self, task: Comparison, found: Match) -> Compared:
        old = found.old
        if task.relation == "longer":
            return Compared(task.number, is_copy=self._is_copy(task, found))
        if task.relation in ("spared", "without ids"):
            repeated = old.repeated if task.relation == "spared" else old.matched
            return Compared(task.number, cuts=self._cut(task, found, ~repeated, repeated))
        if self._is_half_upload(task, found):
            return Compared(task.number, is_copy=True, doubtful=int((~old.repeated).sum()))
        lives_on = task.relation == "renamed"
        verdict = revisions.judge(found, lives_on=lives_on, had_wrong_clock=task.had_wrong_clock)
        cuts = self._cut(task, found, verdict.stays, old.repeated)
        return Compared(task.number, cuts=cuts, doubtful=int(verdict.stays.sum()) * verdict.is_doubtful)

    def _is_copy(self, task: Comparison, found: Match) -> bool:
        """Whether a file under another name has only rows of the longer one, each on its own line."""
        old, new = found.old, found.new
        ends = new.line == task.last_line
        due = ~ends if task.erased is None else ~ends & (new.time > task.erased)
        if not (new.paired[due].all() and np.isin(new.line[due], old.line[old.paired]).all()):
            return False
        return bool(new.paired[ends].all()) or self._ends_cut(task, unknown=bool((~ends).any()))

    def _is_half_upload(self, task: Comparison, found: Match) -> bool:
        """Whether a file has only got shorter, and as nobody would choose: by half, or within a line."""
        old, new = found.old, found.new
        if old.repeated.all() or not revisions.is_beginning(found, task.last_line):
            return False
        ending = new.paired[new.line == task.last_line]
        # Where no row came after it, a last line that differs was mended.
        if task.last_line and not ending.any() and (not len(ending) or (old.line > task.last_line).any()):
            return self._ends_cut(task, unknown=True)
        return revisions.lacks_half(found)

    def _ends_cut(self, task: Comparison, *, unknown: bool) -> bool:
        """Whether the new last line is the start of the old one. It is `unknown` unless both are events."""
        short, long = (self._event_at(files + task.common, task.last_line) for files in (task.new, task.old))
        return _is_cut_from(short, long) if short and long else unknown

    def _event_at(self, files: list[File], line: int | None) -> dict[str, Any] | None:
        tables = (self.store.read_table(file, EVENTS.names) for file in files)
        events = (
            each for table in tables for each in table.filter(pc.equal(table["line"], line)).to_pylist()
        )
        return next(events, None)

    def _cut(self, task: Comparison, found: Match, stays: Mask, repeated: Mask) -> dict[str, Cut]:
        if stays.all():
            return {}
        cuts, start, own = {}, 0, set(task.old)
        for file in found.old_files:
            starts = row_starts(self.store.read_table(file, ["part"]))
            rows = slice(start, start := start + len(starts))
            if file in own and (goes := ~stays[rows]).any():
                remains = self._remains(file, np.repeat(~goes, np.diff(starts, append=file.rows)))
                cuts[file.path] = Cut(remains, int(goes.sum()), int((goes & ~repeated[rows]).sum()))
        order = np.argsort(found.old.line)
        return cuts | {
            file.path: self._cut_rejects(file, found.old.line[order], stays[order]) for file in task.rejects
        }

    def _remains(self, file: File, stays: Mask) -> File | None:
        if not stays.any():
            return None
        return write_events(self.store, file.folder, compact(self.store.read_table(file).filter(stays)))

    def _cut_rejects(self, file: File, lines: Ints, stays: Mask) -> Cut:
        """A rejected row has no time, so it fares as the row before it does."""
        rejects = self.store.read_table(file)
        kept = stays[np.maximum(np.searchsorted(lines, whole(rejects["line"]).to_numpy()) - 1, 0)]
        if kept.all():
            return Cut(file)
        remains = self.store.write_table(file.folder, rejects.filter(kept)) if kept.any() else None
        return Cut(remains, rejected=by_reason(rejects.filter(~kept)))


def _is_cut_from(short: dict[str, Any], long: dict[str, Any]) -> bool:
    """Whether an event could come from the start of another's line. A time may have lost its zone."""
    texts_begin = all((long[name] or "").startswith(short[name] or "") for name in ("user", "item"))
    return texts_begin and abs((short["time"] - long["time"]).total_seconds()) * 1e6 < DAY


if __name__ == "__main__":
    CompareLogs.run()
