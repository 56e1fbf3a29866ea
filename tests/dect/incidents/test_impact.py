"""Traffic, events and value; who was hit, and what it cost. The shop without a fault gives its true cost."""

from dataclasses import replace

import msgspec
import numpy as np
import pyarrow as pa
import pytest

from benchmarks.in_memory import ORDERS, Nights
from benchmarks.planted_shop import Fault, Shop
from benchmarks.planted_site import START
from clickstream.sessions.session import Sessions
from clickstream.time.calendar import Batches, Calendar
from clickstream.time.lengths import DAY
from dect.grid import HOUR
from dect.incidents.amounts.tallying import tally
from dect.incidents.finding import Question
from dect.incidents.impact import evidence
from dect.incidents.incident import Incident, Path
from dect.incidents.wording import sentence

SHOP = Shop(1, sessions_a_day=2500, days=16)
WHEN = 10 * 24, 12 * 24
SAFARI = {"browser": "Safari", "device": "mobile"}
BATCHES = Batches(Calendar("UTC"), HOUR)
pytestmark = pytest.mark.filterwarnings("error")


def incidents(sessions, batch=DAY, **options):
    return Nights(sessions, batch=batch, order=1, false_alarms=0.01, **options).incidents()


@pytest.mark.parametrize(
    ("fault", "subject", "target", "who"),
    [
        (("tag", 0, ("purchase",)), "event", "event:purchase", None),
        (("tag", 2, ("purchase",)), "event", "event:purchase", None),
        (("tag", 0, ("add_to_cart",), {"browser": "Safari"}), "event", "event:add_to_cart", None),
        (("value", 0), "value", "event:purchase", None),
        (("traffic", 0.4), "traffic", "event:*", None),
        (("traffic", 0, (), {"source": None}), "traffic", "event:*", None),
        (("crowd", 3), "traffic", "event:*", {"source": "social"}),
        (("step", 0.1, ("/address", "/pay")), "path", "/pay", None),
        (("step", 0.05, ("/cart", "/address"), SAFARI), "path", "/address", None),
        (("detour", 0.1, ("/help", "/contact", "/terms")), "path", "/contact", None),
    ],
    ids=str,
)
def test_one_fault_is_one_incident_with_who_and_its_cost(fault, subject, target, who):
    fault = Fault(fault[0], *WHEN, *fault[1:])
    shop, who = SHOP.with_faults(fault), who or fault.who
    (incident,) = incidents(shop.sessions)
    assert (incident.subject, incident.start, incident.end) == (subject, *(START + at * HOUR for at in WHEN))
    assert incident.path.target == target
    assert incident.who == [who] * bool(who)
    assert (incident.repeated, incident.few_users) == (fault.factor == 2, False)
    for estimate, truth in zip(
        (incident.cost.conversions, incident.cost.value), shop.changed_by(fault), strict=True
    ):
        assert abs(truth - estimate.best) <= 0.75 * (estimate.high - estimate.low)  # three standard errors
    assert incident.is_loss == (shop.changed_by(fault)[1] < 0)


def test_figures_are_those_of_the_slice_and_amounts_are_by_the_day():
    faults = (
        Fault("step", *WHEN, 0.05, ("/cart", "/address"), SAFARI),
        Fault("tag", 7 * 24, 9 * 24, 2, ("scroll",)),
    )
    table = (sessions := SHOP.with_faults(*faults).sessions).to_table()
    checkout, scrolls = incidents(sessions)  # the loss comes first, though it is the smaller by far

    def during(incident):
        return table.filter((sessions.start >= incident.start) & (sessions.start < incident.end)).to_pylist()

    hit = [
        row["steps"] for row in during(checkout) if all(row[f"attribute:{k}"] == v for k, v in SAFARI.items())
    ]
    after = [
        target
        for steps in hit
        for page, target in zip(steps, [*steps[1:], None], strict=True)
        if page == "/cart"
    ]
    assert checkout.observed == pytest.approx(after.count("/address") / len(after), abs=1e-6)
    assert checkout.expected == pytest.approx(0.5, abs=0.1)
    logged = sum(row["events"].count("scroll") for row in during(scrolls))
    assert (scrolls.observed, scrolls.excess) == (logged / 2, pytest.approx(logged / 2, rel=0.1))


@pytest.mark.parametrize(
    "fault", [Fault("flood", 300, 301, 4, ("/search",)), Fault("robots", 288, 312, 6, ("/terms",))]
)
def test_a_flood_is_by_few_users_and_costs_nothing(fault):
    (incident,) = incidents(SHOP.with_faults(fault).sessions, 6 * HOUR)
    assert (incident.few_users, incident.who, incident.is_loss) == (True, [], False)
    assert incident.start == START + fault.start * HOUR


def test_other_visitors_are_not_told_as_other_behaviour():
    """Half of the sessions from Google give way to as many readers of the blog."""
    faults = Fault("crowd", *WHEN, 1.2), Fault("traffic", *WHEN, 0.45, (), {"source": "google"})
    found = incidents(SHOP.with_faults(*faults).sessions)
    assert [each.subject for each in found] == ["traffic"]
    assert found[0].who in ([{"source": "social"}], [{"source": "google"}])


def test_a_rush_does_not_hide_a_checkout_that_fails_under_it():
    faults = Fault("traffic", *WHEN, 3), Fault("step", *WHEN, 0.4, ("/address", "/pay"))
    checkout, rush = incidents(SHOP.with_faults(*faults).sessions)
    assert (checkout.path.context, checkout.is_loss, rush.subject) == (("/address",), True, "traffic")


def test_a_loss_is_not_laid_to_a_harmless_change_at_the_same_time():
    harmless = Fault("detour", 7 * 24, 16 * 24, 0.2, ("/", "/search", "/c0"))
    loss, detour = incidents(SHOP.with_faults(harmless, Fault("tag", *WHEN, 0, ("purchase",))).sessions)
    assert (loss.path.target, loss.is_loss) == ("event:purchase", True)
    assert (detour.path.context, detour.is_loss) == (("/",), False)


def test_a_new_path_is_worth_no_more_than_those_who_take_it():
    harmless = Fault("detour", *WHEN, 0.8, ("/", None, "/terms"))
    checkout = Fault("step", 9 * 24, 14 * 24, 0.1, ("/address", "/pay"))
    found = incidents(SHOP.with_faults(harmless, checkout).sessions)
    assert [(each.path.target, each.is_loss) for each in found] == [("/pay", True), ("/terms", False)]


def test_a_lasting_shift_is_no_effect_of_traffic_that_rose_days_later():
    shift = Fault("detour", 7 * 24, 16 * 24, 0.5, ("/", "/search", "/c0"))
    found = incidents(SHOP.with_faults(shift, Fault("traffic", 9 * 24, 16 * 24, 1.6)).sessions)
    assert sorted((each.start - START, each.subject) for each in found) == [
        (7 * DAY, "path"),
        (9 * DAY, "traffic"),
    ]


def test_an_attribute_that_begins_is_no_incident_and_no_goal_means_no_cost():
    sessions = SHOP.with_faults(Fault("step", *WHEN, 0.1, ("/cart", "/address"))).sessions
    known = np.where(sessions.start >= START + 9 * DAY + 9 * HOUR, np.arange(len(sessions)), -1)
    attributes = {
        name: each.take(pa.array(known, mask=known < 0)) for name, each in sessions.attributes.items()
    }
    (incident,) = incidents(replace(sessions, attributes=attributes), goals=())
    assert (incident.path, incident.who, incident.cost) == (Path(("/cart",), "/address"), [], None)


@pytest.mark.parametrize(
    ("seed", "size", "days", "batch"),
    [(0, 15, 30, HOUR), (1, 300, 8, HOUR // 12), (2, 40, 63, 7 * DAY), (3, 600, 12, DAY)],
)
def test_any_shop_gives_sound_incidents(seed, size, days, batch):
    """Faults on top of one another, from the first day to the last."""
    rng = np.random.default_rng(seed)
    kinds = [
        ("tag", 0, ("purchase",)),
        ("value", -1),
        ("crowd", 6),
        ("flood", 5, ("/",)),
        ("step", 0, ("/", "/c0")),
    ]
    hours = [sorted(rng.choice(24 * days + 1, 2, replace=False).tolist()) for _ in kinds]
    faults = [Fault(kind, *when, *rest) for (kind, *rest), when in zip(kinds, hours, strict=True)]
    found = Nights(
        Shop(seed, size, days).with_faults(*faults).sessions, batch=batch, order=1, false_alarms=20
    ).incidents()
    assert found
    for incident in found:
        assert incident.start < incident.end
        assert all(
            each.low <= each.best <= each.high for each in (incident.cost.conversions, incident.cost.value)
        )
        assert (
            msgspec.json.decode(msgspec.json.encode(incident), type=Incident) == incident
        )  # NaN would not be
        assert sentence(incident, BATCHES).endswith(".")


def summaries(pieces):
    questions = [Question("path", Path(("/cart",), "/address")), Question("reach", action=ORDERS.conversion)]
    tables = (
        tally(pieces.copy, BATCHES, [ORDERS.conversion], True).to_table(),
        evidence.gather(pieces.copy, questions, BATCHES, ORDERS.conversion, True),
    )
    return [table.to_pylist() for table in tables]


def test_a_days_summaries_do_not_depend_on_how_it_is_cut():
    table = Shop(2, sessions_a_day=800, days=1).sessions.to_table()
    thirds = [Sessions.from_table(table.filter(np.arange(len(table)) % 3 == part)) for part in range(3)]
    assert summaries(thirds) == summaries([Sessions.from_table(table)])


def test_they_do_not_grow_with_the_values_of_an_attribute(monkeypatch):
    monkeypatch.setattr(evidence, "_MOST_ROWS", 500)
    sessions = Shop(2, sessions_a_day=3000, days=1).sessions
    plain, _ = summaries([sessions])
    tallied, gathered = summaries(
        [replace(sessions, attributes=sessions.attributes | {"id": sessions.users})]
    )
    assert len(tallied) <= len(plain) + 200
    assert len(gathered) <= 2 * 500 + 2
    assert sum(row["sessions"] for row in gathered if not row["link"] and "reach" in row["question"]) == len(
        sessions
    )
