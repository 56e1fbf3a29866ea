"""A store that the first release wrote opens whole, and goes on as it would have under that release."""

import copy
import json
import lzma
import tarfile

import pytest

from tests.release import questions
from tests.release.compare import differences
from tests.release.questions import ANSWERS, ARCHIVE, LISTINGS, Shop
from tests.traces import holders


@pytest.fixture(scope="module")
def released():
    return json.loads(lzma.decompress(ANSWERS.read_bytes()))


@pytest.fixture
def shop(tmp_path):
    return Shop.unpack(tmp_path)


def assert_same(released, today, *, after_a_run):
    found = list(differences(released, today, after_a_run=after_a_run))
    assert not found, "\n".join(found[:30])


def test_the_store_has_a_past_and_every_kind_of_data(released):
    with tarfile.open(ARCHIVE) as archive:
        names = archive.getnames()
    assert "logs" not in names
    assert {name.split("/")[2] for name in names if name.startswith("store/data/")} == {
        *("events", "rejects", "sessions", "digests", "windows", "totals", "tree", "incidents"),
        *("incident_ids", "daily-profiles", "weekly-profiles", "monthly-profiles", "features"),
        *("models", "scores", "segments", "report"),
    }
    (status,) = released["stored"]["status"]
    assert status["held_back"] and status["events"]["duplicate"]
    assert "forgotten user" in [each["reason"] for each in status["filtered"]]
    assert all(released["stored"].values())


def test_every_command_answers_as_it_did(shop, released, tmp_path):
    assert_same(released["stored"], shop.answers(), after_a_run=False)
    assert_same(released["other forms"], shop.answers_in_other_forms(), after_a_run=False)
    for line in LISTINGS:
        assert shop.command(line).strip()
    shop.command("anomalies --fail", status=1)
    shop.command("run --dry-run")
    assert "/cart" in shop.call("write_report", output=tmp_path / "report.html").read_text()


def test_gc_loses_nothing(shop, released):
    assert shop.call("gc").files
    assert_same(released["stored"], shop.answers(), after_a_run=False)


@pytest.mark.parametrize(
    "change", [questions.next_night, questions.next_night_beside_the_old_logs, questions.rebuild]
)
def test_a_run_gives_what_the_release_would_have(shop, released, change):
    change(shop)
    assert_same(released[change.__name__], shop.answers(), after_a_run=True)
    assert not holders(shop.store, "forgotten-one")
    if change is questions.next_night:
        assert shop.call("verify") == []
        assert shop.call("run").jobs == 0


def test_forget_reaches_what_the_release_wrote(shop, released):
    assert holders(shop.store, "leaving-one")
    questions.forget(shop)
    assert not holders(shop.store, "leaving-one")
    assert_same(released["forget"], shop.answers(), after_a_run=True)


@pytest.mark.parametrize(
    ("question", "edit", "passes_stored", "passes_after_a_run"),
    [
        ("paths --by total", lambda rows: rows[0].update(split=None), True, True),
        ("paths --by total", lambda rows: rows[0].update(count=rows[0]["count"] + 1), False, False),
        ("paths --by total", lambda rows: rows[0].update(count=float(rows[0]["count"])), False, False),
        ("paths --by total", lambda rows: rows.pop(), False, False),
        ("profiles", lambda rows: rows[0]["days"][0]["counts"]["page"].update(new=1), False, False),
        ("status", lambda rows: rows[0]["events"].update(duplicate=0), False, False),
        ("anomalies", lambda rows: rows[0].update(sentence="Fewer paid."), True, True),
        ("anomalies", lambda rows: rows[0].update(score=9.0), False, True),
        ("anomalies", lambda rows: rows[0].update(score="high"), False, False),
        ("anomalies", lambda rows: rows[0].pop("score"), False, False),
        ("anomalies", lambda rows: rows[0].update(id="i-0"), False, False),
        ("anomalies", lambda rows: rows.insert(0, rows[0] | {"id": "i-0"}), False, True),
        ("features", lambda rows: rows[0]["features"].clear(), True, True),
        ("features", lambda rows: [row["features"].pop("spend", None) for row in rows], False, False),
        ("segment tents --all", lambda rows: rows.reverse(), False, True),
        ("segment tents --all", lambda rows: rows[0].update(user="other"), False, False),
        ("campaigns", lambda rows: rows[0].update(users=1), False, False),
    ],
)
def test_the_comparison_allows_improvements_alone(
    released, question, edit, passes_stored, passes_after_a_run
):
    old = {question: released["stored"][question]}
    new = copy.deepcopy(old)
    edit(new[question])
    assert (not any(differences(old, new, after_a_run=False))) == passes_stored
    assert (not any(differences(old, new, after_a_run=True))) == passes_after_a_run
