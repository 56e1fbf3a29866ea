"""How often the interval of the overall uplift holds a known effect, in simulated campaigns."""

import numpy as np
import pyarrow as pa

from targeting.results.arms import own_draws, unlinked
from targeting.results.records import Forecast
from targeting.results.tally import JudgedDay, tally

CAMPAIGNS = 2000
HORIZON = 7
# Users, the share held out, their usual rate, the effect on it, and the nights on which users are chosen.
CASES = [
    (5000, 0.1, 0.05, 0.02, 1),
    (5000, 0.1, 0.05, 0, 1),
    (600, 0.1, 0.08, 0.04, 1),
    (2000, 0.2, 0.05, 0.03, 5),
    (2000, 0.2, 0.05, 0, 5),
]


def campaign(rng, name, users, holdout, rate, effect, nights):
    """Its days. Horizons overlap, and whoever converts is sure to be chosen again."""
    held_out, first = own_draws(name, users) < holdout, rng.integers(0, nights, len(users))
    chances = rng.beta(2, 2 / rate - 2, len(users))
    converts = rng.random(len(users)) < chances + effect * ~held_out
    bought_on = np.where(converts, first + rng.integers(0, HORIZON, len(users)), -1)
    no_value = pa.nulls(len(users), pa.float64())
    everyone = pa.table({"user": users, "score": chances, "expected_value": no_value, "held_out": held_out})
    for night in range(nights):
        chosen = (night == first) | ((night > first) & (converts | (rng.random(len(users)) < 0.5)))
        buyers = users.filter((night <= bought_on) & (bought_on < night + HORIZON))
        converters = pa.table({"user": buyers, "value": np.ones(len(buyers))})
        yield JudgedDay(
            Forecast(campaign=name, day=night, holdout=holdout), everyone.filter(chosen), converters, rate
        )


def coverage(size, holdout, rate, effect, nights):
    rng, users, held = np.random.default_rng(1), pa.array([f"u{n:05}" for n in range(size)]), 0
    for number in range(CAMPAIGNS):
        *_, overall = tally(campaign(rng, f"c{number}", users, holdout, rate, effect, nights), unlinked)
        held += overall.uplift.uplift_low <= effect <= overall.uplift.uplift_high
    return held / CAMPAIGNS


def uplift():
    print(f"| Users | Held out | Rate | Effect | Nights | Held, of {CAMPAIGNS:,} campaigns |\n{'|---' * 6}|")
    held = []
    for case in CASES:
        held.append(coverage(*case))
        print("| {:,} | {:.0%} | {:.0%} | {:+.0%} | {} | {:.1%} |".format(*case, held[-1]), flush=True)
    print()
    return all(0.93 <= each <= 0.97 for each in held)
