"""What a profile was on earlier days, where sign-ins have changed it since."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Struct

from profiles import codec
from profiles.profile import Profile

EARLIEST = -(1 << 30)  # a day before all others


class Version(Struct, frozen=True):
    """A profile as it seemed on the days after one day, up to and including another."""

    after: int
    until: int
    profile: msgspec.Raw


class Past(Struct, frozen=True):
    """Its JSON lines are sorted as profiles are."""

    user: str
    after: int = EARLIEST  # the user's stored profile is how they seemed on the days after this
    versions: list[Version] = []  # their own, and those of the devices that became them


def with_pasts(lines: Iterable[bytes], pasts: Iterable[Past]) -> Iterator[tuple[bytes, Past | None]]:
    """Each profile with its past. A user who has only a past gets a profile without days."""
    waiting = ((codec.line_start(past.user), past) for past in pasts)
    upcoming = next(waiting, None)
    for line in lines:
        own = None
        while upcoming and upcoming[0] < line:
            if line.startswith(upcoming[0]):
                own = upcoming[1]
            else:
                yield _alone(upcoming[1])
            upcoming = next(waiting, None)
        yield line, own
    if upcoming:
        yield _alone(upcoming[1])
        yield from (_alone(past) for _, past in waiting)


def _alone(past: Past) -> tuple[bytes, Past]:
    return codec.dump(Profile(past.user)), past
