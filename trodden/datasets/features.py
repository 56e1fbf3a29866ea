"""What the modules made of the latest monthly profiles, where that is kept."""

from types import NoneType

from profiles.codec import Record
from trodden.datasets.base import Derived

LATEST = "latest"  # its one partition, with a file of sorted JSON lines for each part of the users
FEATURES = Derived(name="features", stage="features", schema=Record, facts=NoneType)
