"""Segments and results where users sign in after they were chosen."""

import shutil

import pytest

from tests.site import Site, at
from tests.trodden.test_results import assert_same_answers, day, users
from trodden.nightly import judging, scoring

SETTINGS = """\
[profiles]
partitions = 2
[targeting]
history = 7
horizon = 3
target_days = 2
[[campaign]]
name = "all"
conversion = { type = "purchase" }
segment = "100%"
holdout = "50%"
"""
SOURCE = 'columns = { account = "account" }'
PHONES = [f"phone-{n:02}" for n in range(60)]


def deliver(site, name, rows):
    """Rows are a device, a day from 0, a type and an account."""
    lines = (f"{device},{at(when + 1)},{kind},/,10,{account}\n" for device, when, kind, account in rows)
    (site.logs / name).write_text("user,time,type,item,value,account\n" + "".join(lines))
    site.cli("run", "--only", "targeting")
    return [site.rows("segment", "all", *flags) for flags in ([], ["--held-out"], ["--devices"])]


def account(phone):
    return phone.replace("phone", "member")


def three_runs(folder):
    """Phones are chosen, and then sign in. Half of their owners buy on a laptop. Later all get a tablet."""
    site = Site(folder, SETTINGS, SOURCE)
    visits = [(phone, when, "page", "") for phone in PHONES for when in (0, 5, 9)]
    first = deliver(site, "1.csv", [*visits, *((phone, 8, "purchase", "") for phone in PHONES[:9])])
    sign_ins = [(phone, 12, "page", account(phone)) for phone in PHONES]
    bought = [(f"laptop-of-{phone}", 11, "purchase", account(phone)) for phone in PHONES[::2]]
    second = deliver(site, "2.csv", sign_ins + bought)
    third = deliver(site, "3.csv", [(f"tablet-{n:02}", 12, "page", account(p)) for n, p in enumerate(PHONES)])
    return site, first, second, third


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    return three_runs(tmp_path_factory.mktemp("people"))


def test_arms_are_inherited_across_pieces(nights, tmp_path, monkeypatch):
    monkeypatch.setattr(scoring, "PIECE_SIZE", 7)
    monkeypatch.setattr(judging, "ROWS_PER_SHARE", 13)
    site, *published = three_runs(tmp_path)
    assert len(site.partitions()["segments", "all"].files) == 9
    assert published == list(nights[1:])
    assert_same_answers(site, nights[0], f"segment all --devices --since {day(10)}")


def test_a_user_who_signs_in_keeps_their_arm_and_their_conversions_count(nights):
    site, first, *later = nights
    for night in later:
        for before, after in zip(first[:2], night[:2], strict=True):
            assert 15 < len(before) < 45
            assert {row["account"] for row in after} == set(map(account, users(before)))
    row, overall = site.rows("results")
    buyers = [len(set(users(arm)) & set(PHONES[::2])) for arm in first[:2]]
    assert [row["converters"], row["held_out_converters"], row["value"]] == [*buyers, 10 * buyers[0]]
    assert overall == row | {"day": None}
    assert (site.store / "segments/all.csv").read_text().startswith("user,score,account\n")


def test_devices_are_listed_as_they_were_published(nights):
    site, first, second, third = nights
    phones = set(users(first[0]))
    laptops = {f"laptop-of-{phone}" for phone in phones & set(PHONES[::2])}
    tablets = {phone.replace("phone", "tablet") for phone in phones}
    assert {(row["device"], row["account"]) for row in first[2]} == {(phone, None) for phone in phones}
    assert sorted(row["device"] for row in second[2]) == sorted(phones | laptops)
    assert sorted(row["device"] for row in third[2]) == sorted(phones | laptops | tablets)
    assert site.rows("segment", "all", "--devices", "--date", day(10)) == first[2]
    assert len(site.rows("segment", "all", "--devices", "--all")) == 150

    def changes(since, *flags, key="user"):
        return {
            (row[key], row["change"]) for row in site.rows("segment", "all", "--since", day(since), *flags)
        }

    assert changes(10, "--devices", key="device") == {(each, "entered") for each in laptops | tablets}
    assert changes(13, "--devices", key="device") == {(each, "entered") for each in tablets}
    assert changes(13) == set()
    assert changes(10) == {(p, "left") for p in phones} | {
        (f"account:{account(p)}", "entered") for p in phones
    }


def test_forgotten_accounts_and_devices_are_in_no_history(nights, tmp_path):
    shutil.copytree(nights[0].folder, tmp_path, dirs_exist_ok=True)
    site, (phone, other) = Site(tmp_path, SETTINGS, SOURCE), users(nights[1][0])[:2]
    tablet = other.replace("phone", "tablet")
    site.cli("forget", f"account:{account(phone)}", tablet)
    assert [
        name for name in (phone, account(phone), tablet) if name.encode() in b"".join(site.contents())
    ] == []
    assert account(other) in [row["account"] for row in site.rows("segment", "all")]
