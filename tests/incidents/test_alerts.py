import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from clickstream.time.lengths import DAY, HOUR
from incidents.alerts import follow, listed
from incidents.identity import identify
from incidents.incident import Cost, Estimate
from incidents.observation import Search
from tests.incidents.examples import incident
from tests.incidents.traffic import START

SESSIONS_AN_HOUR = 100
RUSH = {"subject": "traffic", "path": ("event:*",), "observed": 900, "expected": 300}


class Nights:
    """One search after another, each with the data up to the end of a day."""

    def __init__(self):
        self.sightings, self.alerts, self.listed = [], [], []

    def __call__(self, day, *incidents, rows=5_000, log=1, method="", history=91):
        until = START + (day + 1) * DAY
        since = max(START, until - history * DAY)
        self.sightings = identify(incidents, self.sightings, since)
        found = [replace(each, id=seen.id) for each, seen in zip(incidents, self.sightings, strict=False)]
        search = Search(
            found,
            since,
            until,
            method,
            lambda a, b: (b - a) // HOUR * SESSIONS_AN_HOUR,
            lambda *_: {log: rows},
        )
        self.alerts, self.transitions = follow(self.alerts, search, now=day)
        self.listed = listed(found, self.alerts)
        return [
            " ".join(filter(None, (transition.kind, transition.reason))) for transition in self.transitions
        ]


@pytest.fixture
def night():
    return Nights()


def ravine(day=10, **changes):
    return incident(24 * day + 8, 24 * day + 14, **changes)


def lasting(day, start=24 * 10 + 14, excess=None, **changes):
    """As it is found with the data up to the end of `day`: ten visits lost an hour."""
    hours = 24 * (day + 1) - start
    fields = {"ongoing": True, "kind": "plateau" if hours >= 24 else "ravine", "score": 3 * hours**0.5}
    return incident(start, start + hours, excess=excess or -10 * hours, **fields | changes)


def test_a_steady_fault_is_told_when_it_begins_and_ends_though_its_kind_changes(night):
    assert [night(day, lasting(day)) for day in range(10, 15)] == [["new"], [], [], [], []]
    over = replace(lasting(14), ongoing=False, kind="ravine")
    assert [night(day, over) for day in range(15, 18)] == [["ended"], [], []]
    assert night.alerts[0].first_seen == 10


@pytest.mark.parametrize(("day", "told"), [(17, ["new"]), (18, [])])
def test_one_that_ended_over_a_week_before_the_data_is_no_news(night, day, told):
    assert night(day, incident(24 * 10, 24 * 11)) == told
    assert len(night.listed) == 1
    assert night(day + 1) == []
    assert len(night.listed) == len(told)


def test_one_that_the_search_loses_stays_listed_until_a_week_has_not_borne_it_out(night):
    assert night(10, ravine()) == ["new"]
    (told,) = night.listed
    assert [night(11), night.listed, night(12, ravine())] == [[], [told], []]
    assert [night(day) for day in range(13, 21)] == [[]] * 6 + [["withdrawn faded"], []]
    assert night.listed == []


def test_one_that_has_stood_for_a_week_after_its_end_is_settled(night):
    assert [night(10, ravine()), night(17, ravine()), night(40)] == [["new"], [], []]
    assert len(night.listed) == 1
    assert night(41, log=2) == ["withdrawn revised"]


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"rows": 5_020}, []),
        ({"rows": 5_300}, ["withdrawn revised"]),
        ({"log": 2}, ["withdrawn revised"]),
        ({"method": "stricter"}, ["withdrawn method"]),
    ],
    ids=["stragglers", "late rows", "a correction", "other settings"],
)
def test_it_is_withdrawn_at_once_if_its_own_data_or_the_settings_changed(night, change, told):
    night(10, ravine())
    assert night(11, **change) == told


def test_one_that_returns_is_not_new_again(night):
    assert [night(10, ravine()), night(11, log=2), night(12, ravine())][2] == ["worse back"]


def test_a_plateau_outlasts_one_usual_day(night):
    night(19, lasting(19))
    assert night(20, replace(lasting(19), ongoing=False)) == []
    assert [(each.kind, each.ongoing, each.end) for each in night.listed] == [
        ("plateau", True, START + 21 * DAY)
    ]
    assert night(21, lasting(21)) == []


def test_a_weak_one_takes_longer_to_end(night):
    night(13, lasting(13, score=5))
    over = replace(lasting(13, score=5), ongoing=False, kind="ravine")
    assert [night(day, over) for day in (14, 15, 16)] == [[], [], ["ended"]]
    assert night(17, lasting(17)) == ["worse back"]


@pytest.mark.parametrize(
    ("found", "last"), [(lasting, None), (lambda _, **changes: ravine(**changes), "/pay")]
)
def test_another_path_must_be_named_twice_in_a_row_and_before_the_end(night, found, last):
    targets = []
    for day, target in enumerate(["/pay", None, "/pay", None, None], 10):
        assert night(day, found(day, path=("/cart", "/address", target))) == ["new"] * (day == 10)
        targets += [each.path.target for each in night.listed]
    assert targets == ["/pay", "/pay", "/pay", "/pay", last]


def test_a_wider_echo_is_no_news_but_a_fault_within_a_plateau_is(night):
    exits = {"path": ("/cart", "/address", None), "kind": "spike", "excess": 400}
    night(10, lasting(10))
    assert night(11, lasting(11), lasting(11, start=24 * 8, **exits)) == []
    assert night(14, lasting(14), ravine(14, **exits)) == ["new"]


@pytest.mark.parametrize(("ongoing", "told"), [(False, []), (True, ["new"])])
def test_a_wider_echo_that_outlasts_it_is_news_only_if_it_goes_on(night, ongoing, told):
    wider = lasting(13, start=24 * 6, path=("/cart", "/address", None), excess=400, ongoing=ongoing)
    night(10, ravine())
    assert night(13, ravine(), wider) == told


@pytest.mark.parametrize(
    ("observed", "excess", "told"), [(0.3, 80, []), (0.9, 300, ["new"]), (0.01, -50, ["new"])]
)
def test_a_lull_in_a_plateau_is_no_news_but_a_move_beyond_both_its_levels_is(night, observed, excess, told):
    night(10, lasting(10))
    within = ravine(14, observed=observed, expected=lasting(10).observed, excess=excess)
    assert night(16, lasting(16), within) == told


def test_a_fault_that_triples_is_worse_once_however_long_it_had_lasted(night):
    for day in range(10, 16):
        night(day, steady := lasting(day))
    assert night(16, lasting(16, excess=steady.excess - 720)) == ["worse deeper"]
    assert night.transitions[0].factor == pytest.approx(3)
    assert [
        night(16 + more, lasting(16 + more, excess=steady.excess - 720 * (1 + more))) for more in (1, 2)
    ] == [[], []]


def test_a_loss_that_comes_to_show_is_told_once(night):
    costs = [Estimate(-3, -9, 3), Estimate(-9, -17, -1), Estimate(-30, -42, -18), Estimate(-50, -65, -35)]
    told = [night(day, lasting(day, cost=Cost("orders", each, each))) for day, each in enumerate(costs, 10)]
    assert told == [["new"], [], ["worse costly"], []]


def test_only_an_ongoing_one_needs_a_word_when_it_leaves_the_history(night):
    night(11, lasting(11), ravine(11, path=("/hats", "/shoes")), history=14)
    night(18, lasting(18), ravine(11, path=("/hats", "/shoes")), history=14)
    assert [night(20, history=14), len(night.listed)] == [["ended usual"], 1]
    assert [night(25, history=14), len(night.listed)] == [[], 0]


@given(st.lists(st.sampled_from(["absent", "ongoing", "ended", "renamed"]), min_size=1, max_size=20))
def test_however_the_search_wavers_nothing_is_new_twice_or_leaves_without_a_word(findings):
    night, heard = Nights(), []
    for day, finding in enumerate(findings, 11):
        was_listed = bool(night.listed)
        found = {
            "absent": [],
            "ongoing": [lasting(day)],
            "ended": [replace(lasting(day - 1), ongoing=False)],
            "renamed": [lasting(day, path=("/address", "/pay"))],
        }
        heard += (told := night(day, *found[finding]))
        assert len(night.listed) <= 1
        assert (was_listed and not night.listed) == (told == ["withdrawn faded"])
        assert all(each.end == START + (day + 1) * DAY for each in night.listed if each.ongoing)
    assert heard.count("new") == any(finding != "absent" for finding in findings)


def test_good_news_is_never_worse(night):
    assert night(10, lasting(10, excess=200, **RUSH)) == ["new"]
    assert night(11, lasting(11, excess=5_000, **RUSH)) == []


@pytest.mark.parametrize(("missed", "back"), [((), 22), ([21], 29), (range(15, 21), 28)])
def test_good_news_that_ended_is_back_only_after_a_week_without_a_break(night, missed, back):
    night(11, lasting(11, excess=5_000, **RUSH))
    assert night(14, replace(lasting(11, excess=5_000, **RUSH), ongoing=False)) == ["ended"]
    (told,) = night.listed
    for day in range(15, back):
        found = [lasting(day, excess=9_000, **RUSH)] * (day not in missed)
        assert (night(day, *found), night.listed) == ([], [told])
    assert night(back, lasting(back, excess=9_000, **RUSH)) == ["new back"]


def test_good_news_whose_rows_were_corrected_is_back_at_once(night):
    night(11, lasting(11, excess=5_000, **RUSH))
    night(14, replace(lasting(11, excess=5_000, **RUSH), ongoing=False))
    assert night(15, lasting(15, excess=9_000, **RUSH), rows=50_000) == ["new back"]


def test_one_whose_peak_is_still_found_is_not_withdrawn(night):
    whole, peak = (incident(24 * first, 24 * stop, **RUSH) for first, stop in ((10, 14), (12, 13)))
    assert [night(14, whole), night(15, whole, peak)] == [["new"], []]
    told = night.transitions, night.listed
    assert [night(day, peak) for day in range(16, 24)] == [[]] * 8
    assert (night.transitions, night.listed) == told
    assert night(31) == []


def test_one_that_was_not_worth_a_message_is_told_once_it_is(night):
    assert night(10, lasting(10)) == ["new"]
    assert [night(day, lasting(day, cause="tracking")) for day in (11, 12)] == [["worse important"], []]


def test_another_method_measures_otherwise_and_is_no_news(night):
    night(10, lasting(10))
    assert night(11, lasting(11, excess=-9_000), method="new") == []


def test_the_peak_of_a_rush_that_was_told_is_no_news(night):
    rush = RUSH | {"excess": 200}
    assert night(10, lasting(10, **rush)) == ["new"]
    assert night(13, lasting(13, **rush), ravine(12, who=[{"landing": "/"}], **rush)) == []
