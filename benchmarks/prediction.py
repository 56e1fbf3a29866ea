"""`predict` against fixed-order Markov models, on GA4's last week: python -m benchmarks.prediction

Every model is trained on the sessions that began before that week. Each rival gets the smoothing strength
that is best on the test week itself, which favours it. Exits 1 unless `predict` beats them all.
"""

import json
import math
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from clickstream.time.calendar import day_number
from dect.paths import Step
from dect.prediction import HALF_LIFE_DAYS
from storage.snapshot import Snapshot
from trodden.api.predict import load_model
from trodden.api.run import run
from trodden.cli.tables import grid
from trodden.datasets.digests import DIGESTS
from trodden.datasets.sessions import session_files
from trodden.project import Project, read

GA4 = Path(__file__).resolve().parents[2] / "shared" / "data" / "ga4"
ORDER = 3
TEST_DAYS = 7

Context = tuple[Step, ...]
Counts = dict[Context, Counter[Step]]


class FixedOrder:
    """Plain counts, independent of the product's digests."""

    def __init__(self, sessions: Iterable[list[str]]) -> None:
        self.counts = count(sessions, range(ORDER + 1))
        self.totals = {context: targets.total() for context, targets in self.counts.items()}

    def additive(self, order: int, added: float, context: Context, target: Step) -> float:
        context = context[max(len(context) - order, 0) :]
        seen = self.counts[context][target] if context in self.totals else 0
        return (seen + added) / (self.totals.get(context, 0) + added * len(self.counts[()]))

    def interpolated(self, order: int, strength: float, context: Context, target: Step) -> float:
        """Witten-Bell: each order leans on the one below, the more the more targets it has seen."""
        chance = 1 / len(self.counts[()])
        for length in range(min(order, len(context)) + 1):
            if (suffix := context[len(context) - length :]) in self.totals:
                lent = strength * len(self.counts[suffix])
                chance = (self.counts[suffix][target] + lent * chance) / (self.totals[suffix] + lent)
        return chance


def count(sessions: Iterable[list[str]], orders: range | None = None) -> Counts:
    """The targets after each context of these orders, or after each step's longest context."""
    counts: Counts = defaultdict(Counter)
    for steps in sessions:
        symbols = (None, *steps, None)
        for at in range(1, len(symbols)):
            for order in orders or [min(at, ORDER)]:
                if order <= at:
                    counts[symbols[at - order : at]][symbols[at]] += 1
    return counts


def log_loss(test: Counts, chance: Callable[[Context, Step], float]) -> float:
    losses = (
        -n * math.log(chance(context, target)) for context in test for target, n in test[context].items()
    )
    return sum(losses) / sum(targets.total() for targets in test.values())


def compare(project: Project, snapshot: Snapshot) -> tuple[dict[str, float], str]:
    """Each model's log loss, with `predict` last, and what was tested."""
    digests = DIGESTS.of(snapshot)
    stop = day_number(max(digests)) + 1
    cutoff = stop - TEST_DAYS

    def sessions(days: range) -> list[list[str]]:
        tables = (project.store.read_table(file, ["steps"]) for file in session_files(snapshot, days))
        return [steps for table in tables for steps in table["steps"].to_pylist()]

    rivals, week = FixedOrder(sessions(range(cutoff))), count(sessions(range(cutoff, stop)))
    test = {
        context: Counter({target: n for target, n in targets.items() if target in rivals.counts[()]})
        for context, targets in week.items()
    }
    losses = {}
    for name, model, strengths in (
        ("add-k", rivals.additive, (0.001, 0.003, 0.01, 0.03, 0.1, 1)),
        ("Witten-Bell", rivals.interpolated, (1, 2, 3, 5, 8, 12)),
    ):
        for order in range(ORDER + 1):
            losses[f"order {order}, {name}"] = min(
                log_loss(test, partial(model, order, k)) for k in strengths
            )

    before = DIGESTS.put(snapshot, {day: each for day, each in digests.items() if day_number(day) < cutoff})
    ours = load_model(project, before, HALF_LIFE_DAYS)
    places = {target: place for place, target in enumerate(ours.targets)}
    losses["predict"] = log_loss(
        test, lambda context, target: ours.predict(context).probabilities[places[target]]
    )
    steps, scored = (sum(targets.total() for targets in each.values()) for each in (week, test))
    return losses, f"{scored:,} steps and exits; {steps - scored:,} more went to pages that no model had seen"


def main() -> None:
    if not GA4.is_dir():
        sys.exit(f"the GA4 sample is absent: {GA4}")
    with TemporaryDirectory() as folder:
        config = Path(folder) / "trodden.toml"
        files = json.dumps(str(GA4 / "*.parquet"))
        config.write_text(f'[paths]\nbatch = "1d"\n[[source]]\nformat = "ga4"\nfiles = [{files}]\n')
        run("paths", config=config)
        losses, tested = read(config, "paths", compare)
    rows = ((name, f"{loss:.4f}") for name, loss in losses.items())
    print(f"{grid(['model', 'log loss (nats)'], rows, ['log loss (nats)'])}\n\n{tested}")
    if losses.pop("predict") >= min(losses.values()):
        sys.exit("predict is not the best")


if __name__ == "__main__":
    main()
