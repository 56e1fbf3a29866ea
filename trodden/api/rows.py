"""Stored events and sessions as flat rows, whose columns are the same on every day."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from clickstream.attributes import ATTRIBUTE
from clickstream.blocks import encoded, per_value

TIME = pa.timestamp("us", "UTC")


class Flattener:
    def __init__(self, columns: dict[str, pa.DataType], attributes: Sequence[str]) -> None:
        self.schema = pa.schema([*columns.items(), *((name, pa.string()) for name in attributes)])
        self.stored = [*columns, *(ATTRIBUTE + name for name in attributes)]

    def flat(self, table: pa.Table) -> pa.Table:
        """With plain text for dictionaries, attributes under their own names, and null for what it lacks."""
        columns = [
            table[name] if name in table.column_names else pa.nulls(len(table)) for name in self.stored
        ]
        return pa.table(columns, self.schema.names).cast(self.schema)


def of_user(table: pa.Table, user: str | None) -> pa.Table:
    if user is None:
        return table
    users = encoded(table["user"])
    return table.filter(per_value(users, pc.equal(users.dictionary, str(user))))
