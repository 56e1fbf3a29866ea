"""Who the shop's visitors are, and what brought them."""

import numpy as np
from numpy.typing import NDArray

_DEVICES = {"mobile": 60, "desktop": 33, "tablet": 7}
# A browser's share on each of the devices.
_BROWSERS = {"Chrome": (46, 58, 30), "Safari": (50, 14, 66), "Firefox": (3, 13, 2), "Edge": (1, 15, 2)}
_COUNTRIES = {"US": 42, "GB": 17, "DE": 14, "CA": 9, "FR": 7, "NL": 5, "AU": 4, "NZ": 2}
_SOURCES = {"google": 44, "direct": 27, "newsletter": 13, "instagram": 11, "bing": 5}

ATTRIBUTES = {
    "device": list(_DEVICES),
    "browser": list(_BROWSERS),
    "country": list(_COUNTRIES),
    "source": list(_SOURCES),
}


def draw_attributes(rng: np.random.Generator, users: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each session of these users, a code for each of `ATTRIBUTES`. Only the source varies by visit."""

    def draw(weights: object, size: int) -> NDArray[np.int64]:
        edges = np.cumsum(np.asarray(weights), axis=-1)
        codes: NDArray[np.int64] = (edges <= rng.random((size, 1)) * edges[..., -1:]).sum(axis=1)
        return codes

    count = int(users.max(initial=0)) + 1
    devices = draw(list(_DEVICES.values()), count)
    browsers = draw(np.array(list(_BROWSERS.values())).T[devices], count)
    countries = draw(list(_COUNTRIES.values()), count)
    sources = draw(list(_SOURCES.values()), len(users))
    return np.column_stack([devices[users], browsers[users], countries[users], sources])
