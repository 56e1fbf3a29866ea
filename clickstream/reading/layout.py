"""Which of a log's columns play which role in an event."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import asdict

from clickstream.blocks import plain, without
from clickstream.errors import UnreadableLogError
from clickstream.reading.source import Source

Roles = Mapping[str, tuple[str, ...]]

TABLE_ROLES: Roles = {role: (role,) for role in ("user", "time", "item", "type", "category", "value", "id")}

EMPTY = pa.array([""])
# How programs write that there is no user or id. Taken as names, they would make one giant user.
_NULLS = ("null", "NULL", "Null", "None", "none", "nil", "undefined", "NaN", "nan", "N/A", "n/a", "#N/A")
NOBODY = pa.array(["", "-", "\\N", "<NA>", "(not set)", *_NULLS])


def fold(name: str) -> str:
    """A column's name without the differences that people do not see as differences.

    >>> fold(" User ID"), fold("user_id")
    ('user_id', 'user_id')
    """
    return re.sub(r"[\s_-]+", "_", name.strip().strip("\ufeff\u200b").strip()).casefold()


@dataclass(frozen=True)
class Layout:
    """The names to look for in each role, and the roles that a file must have."""

    roles: Roles
    required: frozenset[str]

    @classmethod
    def of(cls, source: Source, defaults: Roles = TABLE_ROLES) -> "Layout":
        """A column that the settings name must exist, or a misspelling would pass for absent data."""
        roles, required = dict(defaults), {"time", "address" if source.hashes_users else "user"}
        for role, column in asdict(source.columns).items():
            if column is not None:
                roles[role] = tuple(filter(None, [column] if isinstance(column, str) else column))
                if roles[role] and roles[role] != defaults.get(role):
                    required.add(role)
        if source.hashes_users:
            roles["user"] = ()
        return cls({role: names for role, names in roles.items() if names}, frozenset(required))

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.roles.values() for name in names))

    def locate(self, header: Sequence[str]) -> dict[str, int]:
        """The place in `header` of each name that it has. An exact spelling wins over a like one."""
        folded = [fold(cell) for cell in header]
        places = {}
        for name in self.names:
            key = fold(name)
            alike = [place for place, cell in enumerate(folded) if cell == key]
            matches = [place for place in alike if header[place] == name] or alike
            if len(matches) > 1:
                raise UnreadableLogError(f"{len(matches)} columns are called {name!r}: rename all but one")
            if matches:
                places[name] = matches[0]
        return places

    def lacking(self, found: Collection[str]) -> list[str]:
        """The required roles that the names in `found` leave unfilled."""
        return [
            role
            for role, names in self.roles.items()
            if role in self.required and not (all if role == "time" else any)(name in found for name in names)
        ]

    def check(self, found: Collection[str], header: Iterable[str]) -> None:
        if lacking := self.lacking(found):
            raise self.missing(lacking[0], header)

    def missing(self, role: str, header: Iterable[str]) -> UnreadableLogError:
        names = self.roles[role]
        message = f"it has no column {' or '.join(map(repr, names))}: set `columns.{role}`"
        cells = [cell.strip() for cell in header if cell.strip()]
        # A row of data may stand where a header was expected, and its text must stay out of messages.
        if cells and all(re.fullmatch(r"[^\W\d][\w .()/-]{0,80}", cell) for cell in cells):
            nearest = get_close_matches(names[0], cells, n=20, cutoff=0)
            message += f" to one of {', '.join(nearest)}{', ...' if len(cells) > len(nearest) else ''}"
        return UnreadableLogError(message)

    def assign(self, by_name: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
        """One column for each role that any of `by_name` fills."""
        columns = {}
        for role, names in self.roles.items():
            found = [by_name[name] for name in names if name in by_name]
            if len(found) == 1:
                columns[role] = found[0]
            elif found:
                columns[role] = _merged(role, [plain(column).cast(pa.string()) for column in found])
        return columns


def _merged(role: str, texts: list[pa.Array]) -> pa.Array:
    if role == "time":
        return pc.binary_join_element_wise(*texts, " ")
    absent = NOBODY if role in ("user", "id", "address", "host") else EMPTY
    return reduce(pc.coalesce, (without(text, absent) for text in texts))
