"""The kind of device, the system and the browser that a user agent names."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ua_parser import Resolver

_LONGEST_AGENT = 1000
_TABLET = re.compile(r"iPad|Tablet(?! PC)|Kindle|Silk/|Android(?!.*Mobi)")
_MOBILE = re.compile(r"Mobi|iPhone|iPod|Opera Mini|Dalvik/")
_TELEVISION = re.compile(r"(?i:smart-?tv|hbbtv|googletv|android tv)|AppleTV|CrKey|Roku|Web0S|; AFT")
_DESKTOP = re.compile(r"Windows NT|Macintosh|X11|CrOS")
# The parser tells Chrome from Chrome Mobile iOS, which the device and the system already do.
_EDITION = re.compile(r"^Mobile | (?:Mobile|iOS)\b")


class Client(NamedTuple):
    device: str | None
    os: str | None
    browser: str | None


@lru_cache(maxsize=20_000)
def client_of(agent: str) -> Client:
    """Each part is None where the agent does not tell.

    >>> client_of("Mozilla/5.0 (iPhone; CPU iPhone OS 17_1 like Mac OS X) Version/17.1 Mobile/15E Safari/604")
    Client(device='mobile', os='iOS', browser='Safari')
    """
    from ua_parser import Domain

    agent = agent[:_LONGEST_AGENT]
    found = _resolver()(agent, Domain.OS | Domain.USER_AGENT)
    return Client(
        _device(agent),
        found.os.family if found.os else None,
        _EDITION.sub("", found.user_agent.family) if found.user_agent else None,
    )


def _device(agent: str) -> str | None:
    """The parser knows makes and models but no kinds, so these are the tokens that browsers' makers give."""
    if _TELEVISION.search(agent):
        return "smart tv"
    if _TABLET.search(agent) and not agent.startswith("Dalvik/"):
        return "tablet"
    if _MOBILE.search(agent):
        return "mobile"
    return "desktop" if _DESKTOP.search(agent) else None


@cache
def _resolver() -> "Resolver":
    """Without the rules for models, which take longest to compile."""
    from ua_parser import load_lazy_builtins
    from ua_parser.regex import Resolver

    browsers, systems, _ = load_lazy_builtins()
    return Resolver((browsers, systems, []))
