"""The driver's Python and libraries, for nodes to install the same."""

import sys
from importlib.metadata import PackageNotFoundError, distribution

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from clickstream.errors import UsageError


def driver_versions() -> list[str]:
    """`python3.N`, and then `NAME==VERSION` for all that Trodden needs on S3, however indirectly."""
    pins: dict[str, str] = {}
    waiting, seen = [Requirement("trodden[aws]")], set[str]()
    while waiting:
        wanted = waiting.pop()
        try:
            installed = distribution(wanted.name)
        except PackageNotFoundError:
            raise UsageError(
                f"the driver lacks {wanted.name}: install Trodden with its [aws] extra"
            ) from None
        pins[canonicalize_name(wanted.name)] = Version(installed.version).public
        for needed in map(Requirement, installed.requires or ()):
            extras = ({"extra": extra} for extra in ("", *wanted.extras))
            if str(needed) not in seen and (not needed.marker or any(map(needed.marker.evaluate, extras))):
                seen.add(str(needed))
                waiting.append(needed)
    del pins["trodden"]  # tasks are sent the driver's source
    python = f"python{sys.version_info.major}.{sys.version_info.minor}"
    return [python, *(f"{name}=={version}" for name, version in sorted(pins.items()))]
