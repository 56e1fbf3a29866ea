"""A damaged store names its remedy, and the remedy works."""

import shutil

import pytest

from tests.nights.intake import assert_counts, day_of, days_of, take_in
from tests.site import Site

REBUILD = ("run", "--rebuild", "--only", "profiles")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """Two days, of which only the second's log is there. The last two commits share the ledger."""
    site = Site(tmp_path_factory.mktemp("whole"))
    site.write("1.csv", day_of(1, 9))
    take_in(site)
    (site.logs / "1.csv").unlink()
    site.write("2.csv", day_of(2, 9))
    take_in(site)
    site.cli("run", "--only", "profiles")
    return site


@pytest.fixture
def site(whole, tmp_path):
    return Site(shutil.copytree(whole.folder, tmp_path / "site"))


def harm(path, how="flip"):
    data = path.read_bytes()
    path.unlink()
    if how == "flip":
        path.write_bytes(data[:-9] + bytes([data[-9] ^ 1]) + data[-8:])


def newest(site, pattern):
    return max(set(site.store.glob(pattern)) & {*site.files(), *site.store.glob("[cs]*/*.json")})


def assert_mended(site):
    site.cli(*REBUILD)
    assert_counts(site, days_of([1, 2], 9))
    site.cli("verify")


@pytest.mark.parametrize(
    ("pattern", "how", "command"),
    [
        ("commits/*", "flip", "status"),
        ("data/manifests/events/*", "flip", "run"),
        ("data/manifests/events/*", "delete", "run"),
        ("data/manifests/monthly-profiles/*", "delete", "profiles"),
        ("data/events/day=2025-01-02/*", "flip", "events"),
        ("data/events/day=2025-01-02/*", "delete", "verify"),
        ("spare/*", "flip", "verify"),
    ],
)
def test_a_rebuild_mends_it(site, pattern, how, command):
    harm(newest(site, pattern), how)
    assert "run --rebuild" in site.cli(command, status=1).stderr
    assert_mended(site)


def test_a_commit_that_is_removed_lives_on_in_its_spare(site):
    before = site.snapshot()
    harm(newest(site, "commits/*"), "delete")
    site.cli("gc")
    assert site.snapshot() == before
    site.cli("verify")


@pytest.mark.parametrize("folders", [["commits"], ["commits", "spare"]])
def test_a_store_with_data_and_no_commit_is_never_swept(site, folders):
    for folder in folders:
        shutil.rmtree(site.store / folder)
    files = set(site.store.rglob("*"))
    for command in (["run"], ["gc"], ["forget", "u1"], ["notify"], ["status"]):
        assert "no commit" in site.cli(*command, status=1).stderr
    assert set(site.store.rglob("*")) == files
    if "spare" in folders:
        assert "move it aside" in site.cli(*REBUILD, status=1).stderr
    else:
        assert_mended(site)


def test_with_no_spare_a_rebuild_goes_back_to_the_commit_before(site):
    harm(newest(site, "commits/*"))
    shutil.rmtree(site.store / "spare")
    assert_mended(site)


def test_events_whose_log_is_gone_are_dropped_only_on_request_and_return_with_it(site):
    harm(path := newest(site, "data/events/day=2025-01-01/*"))
    before = site.snapshot()
    assert f"{path} (of logs/1.csv)" in site.cli(*REBUILD, status=1).stderr
    assert site.snapshot() == before
    site.cli(*REBUILD, "--accept-loss")
    assert site.rows("status")[0]["filtered"] == [{"reason": "lost to damage", "rows": 9}]
    site.write("found.csv", day_of(1, 9))
    take_in(site)
    assert_counts(site, days_of([1, 2], 9))
