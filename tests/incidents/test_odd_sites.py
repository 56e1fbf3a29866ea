import numpy as np
import pytest

from clickstream.time.lengths import DAY, HOUR
from tests.incidents.traffic import START, Traffic


@pytest.mark.parametrize("seed", [*range(30), 73])
def test_any_traffic_gives_sound_incidents(seed):
    """From one route to thirty, from a trickle to millions, with bursts, gaps and late starts."""
    rng = np.random.default_rng(seed)
    routes = {
        " ".join(rng.choice(list("abcde"), rng.integers(1, 5))): 10 ** rng.uniform(-1, 4.5)
        for _ in range(rng.choice([1, 2, 5, 30]))
    }
    batch = int(rng.choice([HOUR, 4 * HOUR, DAY, 7 * DAY]))
    traffic = Traffic(
        routes, int(rng.integers(7, 16)) * max(1, batch // DAY), seed, noise=rng.choice([0, 0.5])
    )
    for _ in range(rng.integers(6)):
        start, stop = np.sort(rng.integers(1, len(traffic.hours) + 20, 2))
        during = (traffic.hours >= start) & (traffic.hours < stop)
        some = [route for route in routes if rng.random() < 0.6]
        traffic.times(np.where(during, rng.choice([0, 0.3, 30]), 1), some)

    for incident in traffic.findings(batch, order=int(rng.integers(4))):
        assert START <= incident.start < incident.end <= START + len(traffic.hours) * HOUR
        assert incident.path not in incident.related
