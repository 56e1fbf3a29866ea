"""The commands that take or show a person."""

import pytest

import trodden
from tests.people.reference import Row, Shop, on

ROWS = [
    Row("phone", on(1), item="/old"),  # beyond the lookback
    Row("phone", on(4), item="/cart"),
    Row("phone", on(4, "12:40"), "42", type="identify"),
    Row("laptop", on(5), item="/pay"),
    Row("laptop", on(5, "12:01"), "42", "/thanks"),
    Row("laptop", on(5, "20:00"), "7", "/cart"),
    Row("", on(5, "21:00"), "7", "/pay"),
    Row("7", on(5), "guest", "/cart"),  # a device with an account's id
]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("shop"), identity='lookback = "2d"\nplaceholders = ["guest"]')
    shop.write("1.csv", ROWS)
    shop.run()
    return shop


@pytest.mark.parametrize("command", ["profiles", "features"])
def test_a_user_is_a_device_or_an_account(shop, command):
    meant = {
        "account:42": ["account:42"],
        "42": ["account:42"],
        "phone": ["account:42", "phone"],
        "laptop": ["account:7"],
        "7": ["7"],
        "nobody": [],
    }
    assert {user: [row["user"] for row in shop.rows(command, "--user", user)] for user in meant} == meant


def test_events_and_sessions_stay_by_device_and_can_be_asked_for_by_account(shop):
    events = trodden.events("account:42", config=shop.config)
    assert events["user"].to_pylist() == ["phone", "phone", "laptop", "laptop"]
    assert len(trodden.events("laptop", config=shop.config)) == 3
    sessions = trodden.sessions("account:42", config=shop.config)
    assert sessions["steps"].to_pylist() == [["/cart"], ["/pay", "/thanks"]]


def test_a_funnel_follows_a_person_across_devices(shop):
    rows = shop.rows("funnel", "/cart", "/pay", "/thanks", "--per", "user")
    assert [row["users"] for row in rows] == [3, 2, 1]


def test_status_counts_devices_and_people_and_names_placeholders(shop):
    assert shop.rows("status")[0]["people"] == {
        "devices": 3,
        "days_per_device": 1.33,
        "people": 4,
        "days_per_person": 1.25,
        "accounts": 2,
        "linked_devices": 2,
        "shared_devices": 1,
        "placeholders": [{"account": "guest", "devices": 1}],
    }
    assert "link nobody: 'guest'" in shop.cli("status").stdout


def test_a_run_warns_of_a_user_that_changes_at_the_login(tmp_path):
    shop = Shop(tmp_path)
    shop.write("1.csv", ROWS)
    shop.set(source='columns = { user = ["account", "item"] }')
    assert 'Write user = "item", account = "account"' in shop.cli("run", "--dry-run").stderr
