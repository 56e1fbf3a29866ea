"""The report, which each commit copies to a stable name."""

from types import NoneType

from trodden.datasets.base import Derived

REPORT_NAME = "report.html"
REPORT = Derived(
    name="report", stage="report", schema=None, facts=NoneType, is_exported=True, is_reproducible=False
)
