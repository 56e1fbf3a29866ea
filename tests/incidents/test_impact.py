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
from clickstream.time.lengths import DAY, HOUR
from incidents import evidence
from incidents.incident import Incident, Path
from incidents.series import Key
from incidents.wording import sentence
from metrics.activity import periods_for

SHOP = Shop(1, sessions_a_day=2500, days=16)
WHEN = 10 * 24, 12 * 24
SAFARI = {"browser": "Safari", "device": "mobile"}
BATCHES = Batches(Calendar("UTC"), HOUR)


def incidents(sessions, batch=DAY, **options):
    return Nights(sessions, batch=batch, order=1, false_alarms=0.01, **options).incidents()


@pytest.mark.parametrize(
    ("fault", "cause", "subject", "target", "who"),
    [
        (("tag", 0, ("purchase",)), "tracking", "event", "event:purchase", None),
        (("tag", 2, ("purchase",)), "tracking", "event", "event:purchase", None),
        (("tag", 2, ("scroll",)), "tracking", "event", "event:scroll", None),
        (("tag", 0, ("add_to_cart",), {"browser": "Safari"}), "tracking", "event", "event:add_to_cart", None),
        (("value", 0), "tracking", "value", "event:purchase", None),
        (("value", 100), "tracking", "value", "event:purchase", None),
        (("value", 0.4), "visitors", "value", "event:purchase", None),
        (("traffic", 0.4), "visitors", "traffic", "event:*", None),
        (("traffic", 0, (), {"source": None}), "visitors", "traffic", "event:*", None),
        (("crowd", 3), "visitors", "traffic", "event:*", {"source": "social"}),
        (("step", 0.1, ("/address", "/pay")), "visitors", "path", "/pay", None),
        (("step", 0.05, ("/cart", "/address"), SAFARI), "visitors", "path", "/address", None),
        (("detour", 0.3, ("/help", "/contact", "/terms")), "visitors", "path", "/contact", None),
    ],
    ids=str,
)
def test_one_fault_is_one_incident_with_its_cause_who_and_cost(fault, cause, subject, target, who):
    fault = Fault(fault[0], *WHEN, *fault[1:])
    shop, who = SHOP.with_faults(fault), who or fault.who
    (incident,) = incidents(shop.sessions)
    assert (incident.subject, incident.start, incident.end) == (subject, *(START + at * HOUR for at in WHEN))
    assert (incident.cause, incident.path.target, incident.who) == (cause, target, [who] * bool(who))
    assert (incident.repeated, incident.few_users) == (fault.factor == 2, False)
    if cause != "visitors":
        assert (incident.cost, incident.is_important) == (None, True)
        return
    for estimate, truth in zip(
        (incident.cost.conversions, incident.cost.value), shop.changed_by(fault), strict=True
    ):
        assert abs(truth - estimate.best) <= 0.75 * (estimate.high - estimate.low)  # three standard errors
    assert incident.is_loss == (shop.changed_by(fault)[1] < 0)


def test_lost_values_say_by_how_much_revenue_is_understated():
    shop = SHOP.with_faults(fault := Fault("value", *WHEN, 0))
    (incident,) = incidents(shop.sessions)
    assert incident.misstated == pytest.approx(-shop.changed_by(fault)[1], rel=0.15)


def during(sessions, when=WHEN):
    return (sessions.start >= START + when[0] * HOUR) & (sessions.start < START + when[1] * HOUR)


def test_with_no_page_after_the_order_a_dead_tag_cannot_be_told_from_lost_orders():
    sessions = SHOP.with_faults(Fault("tag", *WHEN, 0, ("purchase",))).sessions
    thanks, home = (sessions.names.index(name).as_py() for name in ("/thanks", "/"))
    (incident,) = incidents(replace(sessions, steps=np.where(sessions.steps == thanks, home, sessions.steps)))
    assert (incident.cause, incident.is_loss) == ("visitors", True)
    assert "or the tag failed" in sentence(incident, BATCHES)


def test_a_renamed_page_and_a_renamed_source_have_moved():
    sessions = SHOP.sessions
    is_cart = (sessions.steps == sessions.names.index("/cart").as_py()) & during(sessions).repeat(
        np.diff(sessions.offsets)
    )
    source = sessions.attributes["source"].to_numpy(zero_copy_only=False)
    source = np.where((source == "ads") & during(sessions, (6 * 24, 8 * 24)), "paid", source)
    found = incidents(
        replace(
            sessions,
            names=pa.array([*sessions.names.to_pylist(), "/basket"]),
            steps=np.where(is_cart, len(sessions.names), sessions.steps),
            attributes=sessions.attributes
            | {"source": pa.array(source, from_pandas=True).dictionary_encode()},
        )
    )
    assert sorted(
        ((each.cause, each.cost, each.path.target, each.who, each.moved_to) for each in found), key=str
    ) == [
        ("moved", None, "/cart", [], "/basket"),
        ("moved", None, "event:*", [{"source": "ads"}], {"source": "paid"}),
    ]


def test_a_checkout_that_leads_to_an_error_page_has_not_moved():
    found = incidents(SHOP.with_faults(Fault("detour", *WHEN, 0, ("/address", "/pay", "/terms"))).sessions)
    assert [(each.cause, each.path.context, each.is_loss) for each in found] == [
        ("visitors", ("/address",), True)
    ]


def test_one_huge_order_does_not_set_the_price_of_others():
    shop = SHOP.with_faults(fault := Fault("step", *WHEN, 0.1, ("/address", "/pay")))
    marks = shop.sessions.marks
    values = marks.values.copy()
    values[during(shop.sessions, (4 * 24, 5 * 24))[marks.session].argmax()] = 250_000
    (incident,) = incidents(replace(shop.sessions, marks=marks._replace(values=values)))
    assert incident.cost.value.best == pytest.approx(shop.changed_by(fault)[1], rel=0.2)
    assert "An order of $250,000 on 9 January is left out" in sentence(incident, BATCHES)


def test_a_lasting_loss_is_priced_over_its_first_two_weeks():
    shop = Shop(3, 1000, 30).with_faults(Fault("step", 9 * 24, 30 * 24, 0.3, ("/address", "/pay")))
    (incident,) = incidents(shop.sessions)
    assert (incident.cost.until, incident.end) == (START + 23 * DAY, START + 30 * DAY)
    truth, _ = shop.changed_by(Fault("step", 9 * 24, 23 * 24, 0))
    assert incident.cost.conversions.low <= truth <= incident.cost.conversions.high


def test_a_new_tag_begins_stops_and_is_back():
    silent = (Fault("tag", 24 * first, 24 * last, 0, ("scroll",)) for first, last in ((0, 9), (14, 17)))
    nights = Nights(Shop(4, 400, 20).with_faults(*silent).sessions, batch=DAY, order=1, false_alarms=0.01)
    told = [
        (each.kind, each.reason, sentence(each.incident, BATCHES).partition("visitors: ")[2])
        for *_, transitions in nights.replay(9)
        for each in transitions
    ]
    assert told == [
        ("new", None, "a tag began."),
        ("worse", "stopped", "a tag began, and stopped again."),
        ("new", "back", "a tag began."),
    ]


def test_the_chart_has_the_baseline_of_the_sentence():
    (incident,) = incidents(SHOP.with_faults(Fault("step", *WHEN, 0.1, ("/address", "/pay"))).sessions, HOUR)
    chart = incident.chart
    inside = (np.array(chart.times) >= incident.start) & (np.array(chart.times) < incident.end)
    for line, figure in ((chart.observed, incident.observed), (chart.expected, incident.expected)):
        shares = np.nan_to_num(np.array(line, float))
        assert np.average(shares, weights=inside * chart.context_count) == pytest.approx(figure, abs=1e-4)


def test_figures_are_those_of_the_slice_and_amounts_are_by_the_day():
    faults = (
        Fault("step", *WHEN, 0.05, ("/cart", "/address"), SAFARI),
        Fault("tag", 7 * 24, 9 * 24, 2, ("scroll",)),
    )
    table = (sessions := SHOP.with_faults(*faults).sessions).to_table()
    checkout, scrolls = incidents(sessions)  # the loss comes first, though it is the smaller by far

    def rows_of(incident):
        return table.filter((sessions.start >= incident.start) & (sessions.start < incident.end)).to_pylist()

    hit = [
        row["steps"]
        for row in rows_of(checkout)
        if all(row[f"attribute:{k}"] == v for k, v in SAFARI.items())
    ]
    after = [
        target
        for steps in hit
        for page, target in zip(steps, [*steps[1:], None], strict=True)
        if page == "/cart"
    ]
    assert checkout.observed == pytest.approx(after.count("/address") / len(after), abs=1e-6)
    assert checkout.expected == pytest.approx(0.5, abs=0.1)
    logged = sum(row["events"].count("scroll") for row in rows_of(scrolls))
    assert (scrolls.observed, scrolls.excess) == (logged / 2, pytest.approx(logged / 2, rel=0.1))


@pytest.mark.parametrize(
    "fault", [Fault("flood", 300, 301, 4, ("/search",)), Fault("robots", 288, 312, 6, ("/terms",))]
)
def test_a_flood_is_by_few_users_and_costs_nothing(fault):
    (incident,) = incidents(SHOP.with_faults(fault).sessions, 6 * HOUR)
    assert (incident.few_users, incident.who, incident.cause, incident.cost) == (True, [], "robots", None)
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


def test_missing_orders_are_not_laid_to_a_harmless_change_at_the_same_time():
    harmless = Fault("detour", 7 * 24, 16 * 24, 0.3, ("/", "/search", "/c0"))
    tag, detour = incidents(SHOP.with_faults(harmless, Fault("tag", *WHEN, 0, ("purchase",))).sessions)
    assert (tag.path.target, tag.cause) == ("event:purchase", "tracking")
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


@pytest.mark.parametrize(
    ("faults", "targets"),
    [
        (  # the newsletter's readers are too few of those on that page
            [("traffic", 2, (), {"source": "newsletter"}), ("detour", 0.3, ("/help", "/contact", "/terms"))],
            [("event:*",), ("/contact", "/terms")],
        ),
        ([("tag", 0, ("purchase",)), ("tag", 0, ("scroll",))], [("event:purchase",), ("event:scroll",)]),
    ],
    ids=["a path under a slice's traffic", "a common tag under a rare one"],
)
def test_a_change_is_no_effect_of_one_that_is_too_small_to_make_it(faults, targets):
    found = incidents(SHOP.with_faults(*(Fault(kind, *WHEN, *rest) for kind, *rest in faults)).sessions)
    assert [sum(each.path.target in names for each in found) for names in targets] == [1, 1]


def test_an_attribute_that_begins_is_no_incident_and_no_goal_means_no_cost():
    sessions = SHOP.with_faults(Fault("step", *WHEN, 0.1, ("/cart", "/address"))).sessions
    known = np.where(sessions.start >= START + 9 * DAY + 9 * HOUR, np.arange(len(sessions)), -1)
    attributes = {
        name: each.take(pa.array(known, mask=known < 0)) for name, each in sessions.attributes.items()
    }
    (incident,) = incidents(replace(sessions, attributes=attributes), goals=())
    assert (incident.path, incident.who, incident.cost) == (Path(("/cart",), "/address"), [], None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "size", "days", "batch"),
    [(0, 15, 30, HOUR), (1, 300, 8, HOUR // 12), (4, 40, 140, 7 * DAY), (3, 600, 12, DAY)],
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
        for each in (incident.cost.conversions, incident.cost.value) if incident.cost else ():
            assert each.low <= each.best <= each.high
        assert (
            msgspec.json.decode(msgspec.json.encode(incident), type=Incident) == incident
        )  # NaN would not be
        assert sentence(incident, BATCHES).endswith(".")


def gathered(pieces):
    keys = [
        Key("path", Path(("/cart",), "/address")),
        Key("reach", Path((), "event:purchase"), ORDERS.conversion),
    ]
    table = evidence.gather(pieces.copy, keys, periods_for(BATCHES), ORDERS.conversion, True)
    return sorted(table.to_pylist(), key=repr)


def test_a_days_evidence_does_not_depend_on_how_it_is_cut():
    table = Shop(2, sessions_a_day=800, days=1).sessions.to_table()
    thirds = [Sessions.from_table(table.filter(np.arange(len(table)) % 3 == part)) for part in range(3)]
    assert gathered(thirds) == gathered([Sessions.from_table(table)])


def test_it_does_not_grow_with_the_values_of_an_attribute(monkeypatch):
    monkeypatch.setattr(evidence, "_MOST_CELLS", 500)
    sessions = Shop(2, sessions_a_day=3000, days=1).sessions
    rows = gathered([replace(sessions, attributes=sessions.attributes | {"id": sessions.users})])
    assert len(rows) <= 3 * 500
    assert sum(row["sessions"] for row in rows if "reach" in row["key"]) == len(sessions)
