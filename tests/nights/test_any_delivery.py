"""However one set of events is delivered, the store ends equal to one clean run."""

import gzip
import random

import pytest

from tests.nights.intake import assert_counts, take_in, when
from tests.site import EVERY_PATH, Site, csv_text

NIGHTS = 5


class Server:
    """It has a batch of rows for each night, some of them late and some with a wrong clock."""

    def __init__(self, site, rng):
        self.rng, self.name, self.logs = rng, type(self).__name__.lower(), site.logs
        self.batches = [self._batch(day) for day in range(1, NIGHTS + 1)]
        self.unfinished = {}  # the rest of each upload that the night caught halfway

    def _batch(self, day):
        rng = self.rng
        seconds = sorted(rng.sample(range(86_400), rng.randrange(15, 60)))
        rows = [(self._user(), when(day, second), f"/page/{rng.randrange(9)}") for second in seconds]
        for days in rng.sample([-1, -1, -9, 200, -9000], rng.randrange(3)):
            row = (self._user(), when(day + days, rng.randrange(86_400)), "/odd")
            rows.insert(rng.randrange(len(rows) + 1), row)
        return rows

    def _user(self):
        return f"{self.name}{self.rng.randrange(12)}"

    def upload(self, name, rows):
        data = csv_text(rows).encode()
        if self.rng.random() < 0.35:
            self.unfinished[name], cut = data, self.rng.randrange(len(data))
            data = data[: data.rfind(b"\n", 0, cut) + 1 if self.rng.random() < 0.5 else cut]
        (self.logs / name).write_bytes(data)

    def finish(self):
        for name, data in self.unfinished.items():
            (self.logs / name).write_bytes(data)
        self.unfinished = {}


class Rotating(Server):
    def deliver(self, night):
        live, first, second = (self.logs / f"app.log{suffix}" for suffix in ("", ".1", ".2.gz"))
        if first.exists():
            second.write_bytes(gzip.compress(first.read_bytes()))
        if live.exists() and self.rng.random() < 0.5:
            live.rename(first)
        elif live.exists():
            first.write_bytes(live.read_bytes())
        self.upload(live.name, self.batches[night])


class Linking(Server):
    def deliver(self, night):
        self.upload(f"linked-{night}.csv", self.batches[night])
        (self.logs / "current.csv").unlink(missing_ok=True)
        (self.logs / "current.csv").symlink_to(f"linked-{night}.csv")
        if self.rng.random() < 0.5:
            (self.logs / f"linked-{night - 1}.csv").unlink(missing_ok=True)


class Overwriting(Server):
    def deliver(self, night):
        self.upload("today.csv", self.batches[night])


class Rolling(Server):
    def __init__(self, site, rng):
        super().__init__(site, rng)
        self.window, self.step = rng.choice([2, 3, NIGHTS]), rng.choice([1, -1])

    def deliver(self, night):
        batches = self.batches[max(night + 1 - self.window, 0) : night + 1]
        self.upload("recent.csv", [row for batch in batches for row in batch][:: self.step])


class Mending(Server):
    """Each day's file comes with a fault, and is mended on the next night."""

    def deliver(self, night):
        if night:
            self.mend(night - 1)
        rng, rows = self.rng, list(self.batches[night])
        place = rng.choice([place for place, row in enumerate(rows) if row[2] != "/odd"])
        user, time, item = rows[place]
        wrong = when(night + rng.choice([-20, 300]), 7)
        match rng.choice(["stray", "last line", "clock", "page", "robot"]):
            case "stray":
                rows.insert(place, (user, wrong, item))
            case "last line":
                rows.append((user, wrong, item))
            case "clock":
                rows[place] = (user, wrong, item)
            case "page":
                rows[place] = (user, time, "/wrong")
            case "robot":
                rows[place:place] = [("robot", when(night + 1, 40_000 + n), "/") for n in range(70)]
        (self.logs / f"day-{night}.csv").write_bytes(csv_text(rows).encode())

    def mend(self, night):
        path = self.logs / f"day-{night}.csv"
        if self.rng.random() < 0.3:
            path.with_suffix(".bak").write_bytes(path.read_bytes())
        self.upload(path.name, self.batches[night])


def deliver_in_every_way(site, seed):
    rng = random.Random(seed)
    site.configure(f'keep_removed = "{rng.choice(["7d", "7d", "0d"])}"\n{EVERY_PATH}')
    servers = [kind(site, rng) for kind in (Rotating, Linking, Overwriting, Rolling, Mending)]
    for night in range(NIGHTS + 1):
        for server in servers if night < NIGHTS else ():
            server.deliver(night)
        if night == NIGHTS:
            servers[-1].mend(night - 1)
        take_in(site)
        for server in servers:
            server.finish()
        take_in(site)
    return [row for server in servers for batch in server.batches for row in batch]


@pytest.mark.parametrize("seed", range(5))
def test_every_row_counts_once(site, tmp_path, seed):
    rows = deliver_in_every_way(site, seed)
    assert_counts(site, rows)
    assert site.events() == {
        "read": len(rows),
        "kept": len(rows),
        "duplicate": 0,
        "filtered": 0,
        "rejected": 0,
    }
    if seed == 0:
        clean = Site(tmp_path / "clean")
        clean.write("all.csv", rows)
        for each in (site, clean):
            each.run()
        assert (site.rows("paths"), site.rows("profiles")) == (clean.rows("paths"), clean.rows("profiles"))
