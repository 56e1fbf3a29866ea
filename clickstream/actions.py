"""What a user does, as the settings name it: a campaign's conversion, or a goal."""

from typing import Annotated

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Meta, Struct

from clickstream.blocks import Mask, encoded, per_value

Text = Annotated[str, Meta(min_length=1)]


class Action(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The events of one type, optionally only those with an item or in a category."""

    type: Text
    item: Text | None = None
    category: Text | None = None

    def __post_init__(self) -> None:
        if self.item is not None and self.category is not None:
            raise ValueError("give `item` or `category`, not both")
        if self.category is not None and not self.category.replace("/", "").strip():
            raise ValueError("`category` names no level")

    def __str__(self) -> str:
        if self.category is not None:
            return f"{self.type} in {self.category!r}"
        return self.type if self.item is None else f"{self.type} of {self.item!r}"

    @property
    def is_whole_type(self) -> bool:
        return self.item is None and self.category is None

    def matches(self, events: pa.Table) -> Mask:
        """A category matches whole levels anywhere: Apparel matches Home/Apparel/Hats."""
        found = _equal(events["type"], self.type)
        if self.item is not None:
            found &= _equal(events["item"], self.item)
        if self.category is not None:
            categories, wanted = encoded(events["category"]), _between_slashes(self.category)
            within = [wanted in _between_slashes(each) for each in categories.dictionary.to_pylist()]
            found &= per_value(categories, pa.array(within, pa.bool_()))
        return found


class Goal(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A [[goal]]. A conversion is a session that has such an event."""

    name: Text
    conversion: Action


def _equal(column: pa.ChunkedArray, text: str) -> Mask:
    names = encoded(column)
    return per_value(names, pc.equal(names.dictionary, text))


def _between_slashes(category: str) -> str:
    return "/".join(["", *filter(None, map(str.strip, category.split("/"))), ""])
