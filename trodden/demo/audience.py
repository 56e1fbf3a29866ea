"""Who the shop's visitors are, on which devices, and what brought them."""

import numpy as np
from numpy.typing import NDArray

_DEVICES = {"mobile": 60, "desktop": 33, "tablet": 7}
# A browser's share on each of the devices.
_BROWSERS = {"Chrome": (46, 58, 30), "Safari": (50, 14, 66), "Firefox": (3, 13, 2), "Edge": (1, 15, 2)}
_COUNTRIES = {"US": 42, "GB": 17, "DE": 14, "CA": 9, "FR": 7, "NL": 5, "AU": 4, "NZ": 2}
_SOURCES = {"google": 44, "direct": 27, "newsletter": 13, "instagram": 11, "bing": 5}
_WITH_SECOND_DEVICE = 0.4  # of the visitors
_ON_SECOND_DEVICE = 0.4  # of those visitors' sessions
_MEMBERS = 0.3  # of the visitors, who have an account from the start
_REMEMBERED = 0.35  # of the members' sessions, which begin signed in

ATTRIBUTES = {
    "device": list(_DEVICES),
    "browser": list(_BROWSERS),
    "country": list(_COUNTRIES),
    "source": list(_SOURCES),
}


def draw_devices(rng: np.random.Generator, users: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each session of these users, its device: twice the user, or one more for their second."""
    return 2 * users + _some_sessions(rng, users, _WITH_SECOND_DEVICE, _ON_SECOND_DEVICE)


def draw_signed_in(rng: np.random.Generator, users: NDArray[np.int64]) -> NDArray[np.bool_]:
    """For each session of these users, whether it begins signed in."""
    return _some_sessions(rng, users, _MEMBERS, _REMEMBERED)


def draw_attributes(rng: np.random.Generator, devices: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each session on these devices, a code for each of `ATTRIBUTES`. Only the source varies by visit."""

    def draw(weights: object, size: int) -> NDArray[np.int64]:
        edges = np.cumsum(np.asarray(weights), axis=-1)
        codes: NDArray[np.int64] = (edges <= rng.random((size, 1)) * edges[..., -1:]).sum(axis=1)
        return codes

    count = int(devices.max(initial=0)) + 1
    kinds = draw(list(_DEVICES.values()), count)
    browsers = draw(np.array(list(_BROWSERS.values())).T[kinds], count)
    countries = draw(list(_COUNTRIES.values()), count)
    sources = draw(list(_SOURCES.values()), len(devices))
    return np.column_stack([kinds[devices], browsers[devices], countries[devices // 2], sources])


def _some_sessions(
    rng: np.random.Generator, users: NDArray[np.int64], of_users: float, of_their_sessions: float
) -> NDArray[np.bool_]:
    chosen = rng.random(int(users.max(initial=0)) + 1) < of_users
    return chosen[users] & (rng.random(len(users)) < of_their_sessions)
