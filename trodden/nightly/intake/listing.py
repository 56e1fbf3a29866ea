"""Which files the sources name tonight, and which of them may have changed."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from glob import escape
from pathlib import PurePosixPath

from msgspec import Struct

from clickstream.reading.source import Source
from storage import filesystems
from storage.files import fingerprint
from storage.ledger import Ledger, Logs, Name
from storage.snapshot import Snapshot
from trodden.project import Project

# These say which files are read or trusted, and change nothing in how a row is read.
_NOT_READING = {"files", "overwritten", "max_rejected_share", "min_rejected_rows", "max_expansion"}


@dataclass(frozen=True)
class Found:
    name: str
    url: str
    stamp: str
    source: int
    reading: str


class Listing:
    def __init__(self, project: Project, snapshot: Snapshot) -> None:
        self._project = project
        sources = project.settings.source
        self.readings = [reading_of(source) for source in sources]
        patterns = [source.files for source in sources]
        self.fingerprint = fingerprint(self.readings, patterns, project.settings.timezone)

        own = tuple(map(project.store.locate, ("data/", "commits/", *snapshot.exported)))
        self.files: dict[tuple[str, str], Found] = {}
        self.unmatched: list[str] = []
        for number, reading in enumerate(self.readings):
            for pattern in patterns[number]:
                matches = [
                    each for each in filesystems.glob(pattern, project.folder) if not each.url.startswith(own)
                ]
                self.unmatched += [] if matches else [pattern]
                for each in matches:
                    name = each.url.removeprefix(f"{project.folder}/")
                    self.files.setdefault((reading, name), Found(name, each.url, each.stamp, number, reading))

    def changed(self, ledger: Ledger) -> list[Found]:
        return [found for _, found in sorted(self.files.items()) if not self._is_settled(found, ledger)]

    def gone(self, ledger: Ledger) -> list[Name]:
        """What was held back, and is no longer there."""
        return [
            seen
            for reading, logs in ledger.readings.items()
            for name, seen in logs.names.items()
            if seen.problem and (reading, name) not in self.files
        ]

    def claims(self, name: str) -> set[str]:
        """The readings of the sources that would match this file, whether it still exists or not."""
        url, folder = self._project.resolve(name), escape(self._project.folder)
        return {
            reading
            for reading, source in zip(self.readings, self._project.settings.source, strict=True)
            if any(_matches(url, filesystems.resolve(folder, pattern)) for pattern in source.files)
        }

    def in_other_timezone(self, logs: Logs, name: str) -> bool:
        """Whether anything under this name had local times, read in a zone that is no longer the one."""
        zones = {logs.contents[digest].timezone for digest in logs.chains(logs.names[name].contents)}
        return bool(zones - {None, self._project.settings.timezone})

    def held_stamp(self, found: Found) -> str:
        """A file that is held back gets another try when it changes, or any setting of its source does."""
        return f"{found.stamp} {fingerprint(self._project.settings.source[found.source])}"

    def _is_settled(self, found: Found, ledger: Ledger) -> bool:
        logs = ledger.readings.get(found.reading)
        if logs is None or found.name not in logs.names or self.in_other_timezone(logs, found.name):
            return False
        return logs.names[found.name].stamp in (found.stamp, self.held_stamp(found))


def reading_of(source: Source) -> str:
    """How a source reads its rows. Defaults are left out, so that a new setting outdates no log."""
    chosen = _chosen(source, Source(files=source.files))
    return fingerprint({key: value for key, value in chosen.items() if key not in _NOT_READING})


def _chosen(settings: Struct, defaults: Struct) -> dict[str, object]:
    values = ((key, getattr(settings, key), getattr(defaults, key)) for key in settings.__struct_fields__)
    return {
        key: _chosen(value, default) if isinstance(default, Struct) else value
        for key, value, default in values
        if value != default
    }


def _matches(url: str, pattern: str) -> bool:
    if "**" in pattern:
        return fnmatchcase(url, pattern.replace("**/", "*"))
    return PurePosixPath(url).match(pattern)
