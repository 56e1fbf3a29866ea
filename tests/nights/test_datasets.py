"""What holds for every dataset, a new one included."""

from dataclasses import replace
from types import NoneType

import msgspec
import pyarrow as pa
import pytest

import trodden
from storage import commits
from storage.snapshot import Snapshot
from tests.site import EVERY_PATH, at
from trodden.datasets import registry
from trodden.datasets.base import ALL, Derived, History, Partition
from trodden.datasets.duplicates import DUPLICATES
from trodden.datasets.events import EVENTS
from trodden.datasets.tree import TOTALS
from trodden.nightly import plan
from trodden.project import Project

ROWS = [("u1", at(1), "/a"), ("u2", at(2), "/a"), ("u1", at(3), "/b")]


class Guests(History[None]):
    """A history of users, one a line."""

    def purge(self, snapshot, purge):
        users = self.read_records(purge.store, snapshot)
        if purge.horizon is not None:
            return self.put(snapshot, {})
        return self.holding(purge.store, snapshot, [user for user in users if user not in purge.forgotten])

    def holding(self, store, snapshot, users):
        file = store.write_lines(self.name, map(msgspec.json.encode, users))
        return self.put(snapshot, {ALL: Partition("", (file,))})


GUESTS = Guests(name="guests", schema=str, facts=NoneType)


@pytest.fixture
def store(site):
    site.write("1.csv", ROWS)
    site.run()
    return Project.load(site.config).store


def commit_guests(site, store, dataset=GUESTS):
    store = store.preparing(version := site.snapshot().version + 1)
    snapshot = dataset.holding(store, site.snapshot(), ["u1", "u2"])
    commits.commit(store, msgspec.structs.replace(snapshot, version=version))


def test_a_new_history_is_kept_checked_and_purged_by_declaring_it(site, store, monkeypatch):
    monkeypatch.setitem(registry.all_datasets(), GUESTS.name, GUESTS)
    commit_guests(site, store)
    for command in (["run", "--only", "paths", "--rebuild"], ["gc"], ["verify"]):
        site.cli(*command)
    assert GUESTS.read_records(store, site.snapshot()) == ["u1", "u2"]

    site.cli("forget", "u2")
    assert GUESTS.read_records(store, site.snapshot()) == ["u1"]
    (file,) = site.store.glob("data/guests/*")
    content = file.read_bytes()
    file.write_bytes(b"")
    assert file.name in site.cli("verify", status=1).stdout

    file.write_bytes(content)
    site.configure('retention = 1\nkeep_removed = "0d"\n' + EVERY_PATH)
    site.run()
    assert GUESTS.of(site.snapshot()) == {}


@pytest.mark.parametrize("known", [False, True], ids=["unknown dataset", "newer version"])
def test_no_writer_touches_a_store_that_it_does_not_wholly_know(site, store, monkeypatch, known):
    if known:
        monkeypatch.setitem(registry.all_datasets(), GUESTS.name, GUESTS)
    commit_guests(site, store, replace(GUESTS, version=2))
    files = set(site.store.rglob("*"))
    for command in (["run"], ["gc"], ["forget", "u1"], ["verify"]):
        assert "upgrade Trodden" in site.cli(*command, status=1).stderr
    assert set(site.store.rglob("*")) == files


def test_an_old_manifest_is_upgraded_one_version_at_a_time():
    class Doubling(Derived):
        def upgrade(self, content, version):
            return {key: each | {"facts": each["facts"] * 2 + version} for key, each in content.items()}

    old = Doubling(name="numbers", stage="tree", schema=None, facts=int)
    new, snapshot = replace(old, version=3), old.put(Snapshot(), {ALL: Partition("", facts=10)})
    assert new.is_outdated(snapshot)
    assert new.of(snapshot)[ALL].facts == (10 * 2 + 1) * 2 + 2
    assert not new.is_outdated(new.put(snapshot, new.of(snapshot)))


def test_files_have_the_columns_that_their_dataset_declares(site, store):
    snapshot, checked = site.snapshot(), set()
    for dataset in registry.all_datasets().values():
        for file in dataset.files(snapshot) if isinstance(dataset.schema, pa.Schema) else ():
            found = store.read_table(file, dataset.schema.names).schema
            assert found.equals(dataset.schema), dataset.name
            checked.add(dataset.name)
    assert checked >= {"events", "sessions", "digests", "windows", "totals", "tree"}


def test_every_derived_dataset_names_a_stage():
    derived = [each for each in registry.all_datasets().values() if each.kind == "derived"]
    assert DUPLICATES in derived
    assert registry.derived_by(plan.NEEDS) == derived


def test_a_commit_writes_only_the_manifests_that_changed_and_a_query_reads_only_its_own(site, store):
    before = site.snapshot().manifests
    site.configure(EVERY_PATH + "min_windows = 2")
    site.run()
    after = site.snapshot().manifests
    assert {name for name in after if after[name].file != before[name].file} == {"totals", "tree"}
    (site.store / after["daily-profiles"].file.path).unlink()
    assert site.totals() == {("/a",): 2, (None,): 3, (None, "/a"): 2, ("/a", None): 2, (None, "/a", None): 2}
    assert "is missing" in site.cli("verify", status=1).stdout
    site.cli("run", "--rebuild")
    site.cli("verify")


def test_event_files_with_other_columns_are_read_together(site, store):
    expected = site.rows("paths"), site.rows("profiles")
    store = store.preparing(version := site.snapshot().version + 1)
    ledger = EVENTS.of(site.snapshot()).copy()
    files = next(piece.events for piece in ledger.pieces() if piece.events)
    table = store.read_table(files[0])
    table = table.select(table.column_names[::-1]).append_column("later", [["x"] * len(table)])
    files[0] = store.write_table(files[0].folder, table, first=files[0].first, last=files[0].last)
    commits.commit(store, msgspec.structs.replace(EVENTS.put(site.snapshot(), ledger), version=version))
    site.run()
    assert (site.rows("paths"), site.rows("profiles")) == expected


def test_paths_take_one_job_whose_stages_keep_their_names(site, store):
    site.configure("[sessions]\ntimeout = '5m'\n" + EVERY_PATH)
    heard, windows = [], site.partitions()["windows", "2026-01-01"].files
    result = trodden.run("paths", progress=lambda stage, *_: heard.append(stage), config=site.config)
    assert result.jobs == 1
    assert [step.stage for step in result.steps] == [*dict.fromkeys(heard)] == ["sessions", "digests", "tree"]
    # The sessions came out as they were, so no window was slid again.
    assert site.partitions()["windows", "2026-01-01"].files == windows


def test_the_totals_of_earlier_days_are_rewritten_once_a_week_or_for_late_rows(site):
    def earlier_after(name, day):
        site.write(name, [(name, at(day), "/a"), ("v", at(day, "13:00"), f"/{day}")])
        site.cli("run", "--only", "paths")
        return TOTALS.of(site.snapshot())["earlier"].files

    files = [earlier_after(f"{day}.csv", day) for day in range(1, 12)]
    assert [day for day in range(4, 12) if files[day - 1] != files[day - 2]] == [10]
    assert earlier_after("late.csv", 2) != files[-1]
    site.cli("verify")
