"""An ordinary night finds its garbage, and its stale exports, without looking through the store."""

import os
from collections import Counter
from contextlib import contextmanager

import pytest

from storage import commits, exports, filesystems, garbage, pieces
from storage.store import Store
from tests.nights.intake import day_of, days_of, take_in
from tests.site import EVERY_PATH, assert_no_garbage, csv_text
from trodden.datasets import registry
from trodden.datasets.base import ALL, Partition
from trodden.datasets.campaigns import SEGMENT_LISTS
from trodden.datasets.report import REPORT
from trodden.nightly.amending import amend
from trodden.project import Project

CALLS = ("list_files", "glob", "read_bytes", "replace_bytes")


@contextmanager
def watching():
    """How often each function of `filesystems` is called on each URL, and how many files it lists."""
    calls = {name: Counter() for name in (*CALLS, "listed")}
    with pytest.MonkeyPatch.context() as patch:
        for name in CALLS:

            def watched(url, *others, name=name, real=getattr(filesystems, name)):  # noqa: B008
                calls[name][url] += 1
                result = real(url, *others)
                calls["listed"].update(each.url for each in (result if name in CALLS[:2] else ()))
                return result

            patch.setattr(filesystems, name, watched)
        yield calls


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture
def settled(site):
    for day in (1, 2, 3):
        site.write(f"{day}.csv", day_of(day))
        take_in(site)
    return site


def swept(site, calls):
    return str(site.store / "data") in calls["list_files"]


def test_a_night_lists_only_its_own_files_and_leaves_no_garbage(site):
    site.configure(EVERY_PATH + "order = 1\n[profiles]\npartitions = 1")
    site.write("old.csv", days_of([1, 2], 9))
    site.run()
    site.write("new.csv", day_of(3, 9))
    with watching() as calls:
        site.cli("run")
    listed = [url for url in calls["listed"] if "/data/" in url]
    assert listed and all(site.snapshot().writer in url for url in listed)
    assert_no_garbage(site)


def test_a_night_with_nothing_new_reads_no_manifest_to_clear_up(settled):
    store, snapshot = Project.load(settled.config).store.preparing(4), settled.snapshot()
    with watching() as calls:
        registry.collect_garbage(store, snapshot)
    assert not [url for url in calls["read_bytes"] + calls["listed"] if "/data/" in url]


def test_a_file_stays_while_any_dataset_names_it(settled):
    def naming(dataset, *files):
        return lambda _, snapshot: dataset.put(snapshot, {ALL: Partition("", files)})

    store = Project.load(settled.config).store
    shared = store.preparing(1).write("report", ".html", b"shared")
    for change in (naming(REPORT, shared), naming(SEGMENT_LISTS, shared), naming(REPORT)):
        amend(store, change)
    amend(store, lambda _, snapshot: snapshot.without([REPORT.name]))
    assert store.read(shared) == b"shared"
    assert_no_garbage(settled)


def test_what_a_held_back_log_wrote_goes_without_a_sweep(settled, monkeypatch):
    monkeypatch.setattr(pieces, "ROWS_PER_FILE", 1)
    monkeypatch.setattr("clickstream.reading.cells.BATCH_ROWS", 1)
    monkeypatch.setattr("clickstream.reading.formats.lines.line_blocks.__defaults__", (1,))
    settled.write("rejected.csv", day_of(4) + [("u", "never")] * 50)
    (settled.logs / "damaged.csv").write_bytes(csv_text(day_of(5, 1) * 33_000).encode() + b"\xff")
    with watching() as calls:
        take_in(settled)
    assert not swept(settled, calls)
    assert {url.split("/")[-2] for url in calls["listed"]} >= {"day=2025-01-04", "day=2025-01-05"}
    assert_no_garbage(settled)


def test_the_files_of_a_tasks_first_attempt_go(settled, monkeypatch):
    write = Store.write

    def twice(store, folder, *others, **about):
        if not folder.startswith("manifests/"):
            write(store, folder, *others, **about)
        return write(store, folder, *others, **about)

    monkeypatch.setattr(Store, "write", twice)
    settled.write("4.csv", day_of(4))
    with watching() as calls:
        settled.cli("run", "--only", "paths")
    assert not swept(settled, calls)
    assert_no_garbage(settled)


@pytest.mark.parametrize("sign", ["killed run", "lost commit", "none"])
def test_a_night_sweeps_when_something_else_may_have_been_left(settled, monkeypatch, sign):
    store = Project.load(settled.config).store.preparing(4)
    store.write("events/day=1999-01-01", ".parquet", b"")
    if sign == "killed run":
        commits.begin(store, 4)
    elif sign == "lost commit":
        max(settled.store.glob("commits/*")).unlink()
    else:
        monkeypatch.setattr(garbage, "SWEEP_EVERY", 4)
    for day, sweeps in ((4, True), (5, False)):
        settled.write(f"{day}.csv", day_of(day))
        with watching() as calls:
            take_in(settled)
        assert swept(settled, calls) == sweeps
        assert_no_garbage(settled)


@pytest.fixture
def published(tmp_path):
    store = Store(str(tmp_path)).preparing(1)
    names = ["report.html", *(f"segments/c{n}/{kind}.csv" for n in range(30) for kind in ("in", "out"))]
    files = {name: [store.write("segments", ".csv", name.encode())] for name in names}
    exports.publish(store, files, names, thorough=False)
    return store, files


def test_exports_that_stay_are_neither_read_nor_written(published):
    store, files = published
    changed = {"segments/c3/in.csv": [store.write("segments", ".csv", b"segments/c3/IN.csv")]}
    with watching() as calls:
        exports.publish(store, files | changed, files, thorough=False)
    touched = {url.removeprefix(store.locate("")) for url in calls["read_bytes"] + calls["replace_bytes"]}
    assert touched == {exports.CHECKED, *changed, changed["segments/c3/in.csv"][0].path}
    assert (calls["glob"] + calls["list_files"]).total() <= 5
    with watching() as calls:
        exports.publish(store, files | changed, files, thorough=False)
    assert list(calls["read_bytes"]) == [store.locate(exports.CHECKED)] and not calls["replace_bytes"]


@pytest.mark.parametrize("record", [None, b"", b"[1]"])
def test_exports_that_were_deleted_edited_withdrawn_or_half_written_are_put_right(
    published, tmp_path, record
):
    store, files = published
    (tmp_path / "report.html").unlink()
    (tmp_path / "segments/c1/in.csv").write_text("segments/c1/IN.csv")
    os.utime(tmp_path / "segments/c1/in.csv", (0, 0))
    (tmp_path / f"segments/c2/in.csv.{'0' * 32}.tmp").touch()
    (tmp_path / "segments/notes.tmp").write_text("segments/notes.tmp")
    if record is not None:
        (tmp_path / exports.CHECKED).write_bytes(record)
    wanted = {name: file for name, file in files.items() if "/c4/" not in name}
    exports.publish(store, wanted, files, thorough=False)
    found = [*tmp_path.glob("report*"), *tmp_path.glob("segments/**/*.*")]
    assert {str(path.relative_to(tmp_path)): path.read_text() for path in found} == {
        name: name for name in (*wanted, "segments/notes.tmp")
    }


def test_an_export_that_a_slower_run_wrote_over_is_not_taken_for_new(published, tmp_path, monkeypatch):
    store, files = published
    files["report.html"], replace = (
        [store.write("report", ".html", b"REPORT.html")],
        filesystems.replace_bytes,
    )
    with monkeypatch.context() as patch:
        patch.setattr(
            filesystems, "replace_bytes", lambda url, data: replace(url, data.replace(b"REPORT", b"report"))
        )
        exports.publish(store, files, files, thorough=False)
    exports.publish(store, files, files, thorough=False)
    assert (tmp_path / "report.html").read_text() == "REPORT.html"
