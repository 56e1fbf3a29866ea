"""Amounts in several currencies can only be summed in the US dollars that GA4 gives beside each."""

from collections.abc import Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from clickstream.reading.source import Source

DOLLARS = "USD"
UNNAMED = "other"  # of an amount that names no currency, and is not in dollars


def currencies_in(columns: Mapping[str, pa.Array]) -> frozenset[str]:
    return frozenset(columns["currency"].dictionary.to_pylist() if "currency" in columns else ())


def amounts_in(columns: Mapping[str, pa.Array], source: Source) -> pa.Array:
    if source.in_usd and "value_in_usd" in columns:
        return pc.coalesce(columns["value_in_usd"], columns["value"])
    return columns["value"]


def in_one_currency(source: Source, currencies: Iterable[str]) -> Source:
    """The source as it is to be read, given the currencies that its logs have shown."""
    seen = set(currencies)
    differ = len(seen - {UNNAMED}) > 1 or seen == {UNNAMED, DOLLARS}
    return replace(source, in_usd=True) if differ and source.in_usd is None else source
