"""What the search for incidents keeps of each day's sessions, so that a night need not read old days."""

from types import NoneType

from dect.incidents.amounts import tally
from dect.incidents.impact import evidence
from trodden.datasets.base import Derived

# Counts for everyone and in slices, in which changes are looked for.
TALLIES = Derived(name="tallies", stage="anomalies", schema=tally.SCHEMA, facts=NoneType, version=2)
# Counts about the changes that were found, with a further column for each attribute.
EVIDENCE = Derived(name="evidence", stage="anomalies", schema=evidence.SCHEMA, facts=NoneType)
