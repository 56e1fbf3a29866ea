"""How paths through a site change, and who will convert, from raw click logs.

The names exported here are the whole public API. Each is imported on first use, so that a command or a
task pays only for what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from clickstream.errors import TroddenError, UsageError
    from trodden.api.forget import forget
    from trodden.api.gc import gc
    from trodden.api.paths import paths
    from trodden.api.profiles import profiles
    from trodden.api.run import run
    from trodden.api.status import rejected_rows, status
    from trodden.api.verify import verify

__version__ = "0.1.0"

_EXPORTS = {
    "clickstream.errors": ("TroddenError", "UsageError"),
    "modules.api": ("Module",),
    "trodden.api.anomalies": ("anomalies", "missing_data"),
    "trodden.api.campaigns": ("campaigns",),
    "trodden.api.clicks": ("clicks",),
    "trodden.api.decompose": ("decompose",),
    "trodden.api.experiment": ("experiment",),
    "trodden.api.features": ("features",),
    "trodden.api.forget": ("forget",),
    "trodden.api.funnel": ("funnel",),
    "trodden.api.gc": ("gc",),
    "trodden.api.paths": ("paths",),
    "trodden.api.predict": ("predict",),
    "trodden.api.profiles": ("profiles",),
    "trodden.api.report": ("write_report",),
    "trodden.api.run": ("run",),
    "trodden.api.segment": ("segment",),
    "trodden.api.status": ("rejected_rows", "status"),
    "trodden.api.verify": ("verify",),
}
_HOME = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOME)


def __getattr__(name: str) -> object:
    if name not in _HOME:
        raise AttributeError(f"module 'trodden' has no attribute {name!r}")
    return getattr(import_module(_HOME[name]), name)


def __dir__() -> list[str]:
    return __all__
