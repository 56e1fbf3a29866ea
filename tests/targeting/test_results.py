"""Arms, tallies and uplift, on campaigns whose effect is known."""

import numpy as np
import pyarrow as pa
import pytest

from benchmarks.targeting.uplift import coverage
from targeting.results.arms import first_draws, inherited_draws, own_draws, unlinked
from targeting.results.conversions import may_convert
from targeting.results.records import Forecast
from targeting.results.tally import JudgedDay, tally
from targeting.results.uplift import Arm, Trial, measure_uplift
from targeting.results.wording import describe_result, shortfall
from targeting.settings import Action

CAMPAIGNS = 2000
USERS = pa.array([f"u{n}" for n in range(20_000)])


def heirs_by(accounts):
    return lambda ids: pa.array([accounts.get(each, each) for each in ids.to_pylist()], pa.string())


def day_of(day, users, held_out, converters, values=None, holdout=0.2, score=0.1):
    chosen = pa.table(
        {
            "user": pa.array(users, pa.string()),
            "score": np.full(len(users), score),
            "expected_value": pa.nulls(len(users), pa.float64()),
            "held_out": pa.array(held_out, pa.bool_()),
        }
    )
    values = np.ones(len(converters)) if values is None else np.array(values, float)
    converted = pa.table({"user": pa.array(converters, pa.string()), "value": values})
    return JudgedDay(Forecast(campaign="c", day=day, holdout=holdout, lift=2), chosen, converted, 0.05)


def arm(rng, users, rate):
    values = rng.lognormal(3, 0.8, rng.binomial(users, rate))
    return Arm(users, len(values), values.sum(), values @ values)


def test_only_the_events_that_may_convert_are_held():
    rows = [("page", "/a", True), ("page", "/b", False), ("page", None, False), ("view", "/a", False)]
    rows += [("purchase", None, True), ("purchase", "mug", True), ("search", "Red  TENT", True)]
    types, items, expected = map(list, zip(*rows, strict=True))
    events = pa.table({"type": types, "item": items})
    actions = [Action(type="page", item="/a"), Action(type="purchase", category="Camping")]
    actions.append(Action(type="search", item="red tent"))
    assert may_convert(events, actions).tolist() == expected
    assert may_convert(events[:0], actions).tolist() == []


def test_draws_are_even_and_each_campaign_has_its_own():
    ours, theirs = (own_draws(name, USERS) < 0.1 for name in ("a", "b"))
    assert ours.mean() == pytest.approx(0.1, abs=0.006)
    assert (ours & theirs).mean() == pytest.approx(0.01, abs=0.002)


def test_draws_never_change():
    assert own_draws("tents", USERS[:2]).tolist() == [0.943382978439331, 0.6544932126998901]


def test_a_person_draws_as_the_id_that_was_chosen_first():
    accounts = {"d1": "account:a", "d2": "account:a", "e1": "account:b", "e2": "account:b", "f": "account:c"}
    earlier = [
        pa.table({"user": ["d2", "e2", "e1"], "draw": [0.2, 0.4, 0.3], "drawn_on": [1, 1, 1]}),
        pa.table({"user": ["d1", "account:b"], "draw": [0.1, 0.5], "drawn_on": [2, 2]}),
    ]
    users = pa.array(["account:a", "account:b", "new", "f", "account:c"])
    new, _, least = own_draws("c", users[2:])
    third = inherited_draws(first_draws("c", users, 3), earlier, heirs_by(accounts))
    assert third["draw"].to_pylist() == [0.2, 0.3, new, least, least]
    # The first day has left the history.
    assert inherited_draws(first_draws("c", users, 4), [earlier[1], third], heirs_by(accounts)) == third


@pytest.mark.parametrize(
    ("users", "share", "rate", "effect"),
    [(5000, 0.1, 0.05, 0.02), (5000, 0.1, 0.05, 0), (600, 0.1, 0.08, 0.04), (20_000, 0.5, 0.002, -0.001)],
)
def test_the_interval_holds_the_effect_19_times_in_20(users, share, rate, effect):
    rng, rates, values = np.random.default_rng(1), 0, 0
    for held_out in rng.binomial(users, share, CAMPAIGNS).tolist():
        found = measure_uplift([Trial(arm(rng, users - held_out, rate + effect), arm(rng, held_out, rate))])
        rates += found.uplift_low <= effect <= found.uplift_high
        added = effect * (users - held_out) * np.exp(3 + 0.8**2 / 2)
        values += found.extra_value_low <= added <= found.extra_value_high
    assert 0.93 <= rates / CAMPAIGNS <= 0.97
    assert values / CAMPAIGNS >= 0.93


def test_it_also_does_with_users_chosen_on_many_nights():
    assert 0.93 <= coverage(500, 0.2, 0.08, 0.05, nights=2) <= 0.97


def test_the_interval_is_newcombes():
    """His example of 56 in 70 against 48 in 80."""
    found = measure_uplift([Trial(Arm(70, 56), Arm(80, 48))])
    assert (found.uplift_low, found.uplift_high) == pytest.approx((0.0524, 0.3339), abs=1e-4)


def test_a_change_of_share_is_no_effect():
    sale, after = Trial(Arm(9000, 1800), Arm(1000, 200)), Trial(Arm(5000, 100), Arm(5000, 100))
    found = measure_uplift([Trial(Arm(700, 600)), sale, after])
    assert found.uplift == 0
    assert found.uplift_low < 0 < found.uplift_high


def test_the_users_needed_find_the_effect_four_times_in_five():
    rng = np.random.default_rng(3)
    needed = measure_uplift([Trial(Arm(800, 48), Arm(200, 10))]).users_needed
    trials = (Trial(arm(rng, needed * 4 // 5, 0.06), arm(rng, needed // 5, 0.05)) for _ in range(500))
    assert np.mean([measure_uplift([each]).uplift_low > 0 for each in trials]) == pytest.approx(0.8, abs=0.06)


def test_a_person_counts_once_in_the_arm_of_their_first_id():
    heirs = heirs_by({"phone": "account:a", "laptop": "account:a"})
    days = [
        day_of(
            1, ["phone", "u", "v"], [True, False, False], ["account:a", "u", "phone", "x"], [5, 7, 1, 100]
        ),
        day_of(2, ["laptop", "phone", "u", "w"], [False, True, False, False], ["u", "w"], [7, 2]),
    ]
    first, second, overall = tally(days, heirs)
    assert (first.users, first.converters, first.value, first.held_out, first.held_out_value) == (
        2,
        1,
        7,
        1,
        6,
    )
    assert (second.users, second.converters, second.held_out, second.held_out_converters) == (2, 2, 1, 0)
    assert (overall.day, overall.users, overall.converters, overall.value) == (None, 3, 2, 9)
    assert (overall.expected, overall.lift) == pytest.approx((0.3, 2 / 3 / 0.05))
    assert (overall.uplift.uplift, overall.uplift.extra_value) == pytest.approx((2 / 3 - 1, 9 - 3 * 6))


@pytest.mark.parametrize(
    ("converters", "holdout", "words"),
    [
        (range(200, 400), 0.2, "added about 200 conversions: +25.0 points"),
        (range(200, 400), 0.2, "that is about €200 (95%: €"),
        (range(50), 0.2, "lost about 200 conversions"),
        (range(195, 230), 0.2, "too early to tell what the campaign added: +1.2 points"),
        (range(195, 230), 0.2, "It would take about 11,000 users"),
        (
            [],
            0.2,
            "0 of 800 users converted, where 80 were expected. Of the 200 held out, 0 did. It is too early",
        ),
        (range(3), 0, "3 of 1,000 users converted, for €3.00, where 100 were expected."),
    ],
)
def test_results_in_words(converters, holdout, words):
    held_out = np.arange(1000) < 1000 * holdout
    day = day_of(1, USERS[:1000], held_out, [f"u{n}" for n in converters], holdout=holdout)
    assert words in describe_result(next(tally([day], unlinked)), "EUR")


@pytest.mark.parametrize(
    ("users", "score", "converters", "words"),
    [
        (1000, 0.1, 30, "100 were"),
        (1000, 0.03, 30, "lift was 0.6"),
        (1000, 0.1, 60, None),
        (40, 0.1, 0, None),
    ],
)
def test_only_a_large_and_sure_shortfall_is_one(users, score, converters, words):
    day = day_of(1, USERS[:users], [False] * users, USERS[:converters], holdout=0, score=score)
    said = shortfall(next(tally([day], unlinked)))
    assert words in said if words else said is None
