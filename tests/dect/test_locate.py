import json
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import trodden

SHARES = {
    "device": {"desktop": 0.5, "mobile": 0.4, "tablet": 0.1},
    "browser": {"Chrome": 0.6, "Safari": 0.3, None: 0.1},
    "country": {"US": 0.6, "DE": 0.2, "FR": 0.15, "NZ": 0.05},
}


def counts(rates=(), volumes=(), seed=0, visits=20_000):
    """Desktops convert three times as often. Each change is a slice and a factor."""
    rng, rows = np.random.default_rng(seed), []
    for values in product(*SHARES.values()):
        cell = dict(zip(SHARES, values, strict=True))

        def times(changes, cell=cell):
            return np.prod([factor for where, factor in changes if where.items() <= cell.items()])

        usual = visits * np.prod([SHARES[name][value] for name, value in cell.items()])
        rate = 0.3 if cell["device"] == "desktop" else 0.1
        now, before = rng.poisson(usual * times(volumes)), rng.poisson(7 * usual)
        events = {
            "events": rng.binomial(now, rate * times(rates)),
            "usual_events": rng.binomial(before, rate),
        }
        rows.append(cell | events | {"visits": now, "usual_visits": before})
    return rows


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("factor", [0.2, 2.5])
@pytest.mark.parametrize(
    "slices",
    [
        [{"country": "NZ"}],
        [{"browser": None}],
        [{"device": "mobile", "browser": "Safari"}],
        [{"device": "desktop", "browser": "Chrome", "country": "DE"}],
        [{"country": "DE"}, {"country": "FR"}],
    ],
    ids=str,
)
def test_the_slices_that_changed_are_named(slices, factor, seed):
    assert sorted(trodden.locate(counts([(each, factor) for each in slices], seed=seed)), key=str) == slices


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"rates": [({}, 0.5)]},
        {"rates": [({}, 0.5), ({"device": "mobile"}, 0.6)]},
        {"volumes": [({"device": "mobile"}, 6)]},
    ],
    ids=["nothing", "everyone", "everyone, unevenly", "only the mix"],
)
def test_no_slice_is_blamed(changes, seed):
    assert trodden.locate(counts(**changes, seed=seed)) == []


def test_a_slice_with_no_past_is_judged_by_the_others():
    new = {"device": "mobile", "browser": "Nova", "country": "US", "usual_visits": 0, "usual_events": 0}
    assert trodden.locate([*counts(), new | {"visits": 3000, "events": 2}]) == [{"browser": "Nova"}]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("hit", [{}, {"country": "DE"}, {"device": "mobile", "browser": "Safari"}], ids=str)
def test_what_never_happened_before_is_located_too(hit, seed):
    errors = [row | {"usual_events": 0} for row in counts([({}, 0.3)], seed=seed)]
    errors = [row if hit.items() <= row.items() else row | {"events": 0} for row in errors]
    successes = [
        row | {"events": row["visits"] - row["events"], "usual_events": row["usual_visits"]} for row in errors
    ]
    assert trodden.locate(errors) == trodden.locate(successes) == [hit] * bool(hit)


def test_a_small_slice_may_lack_new_events_by_luck():
    table = {"device": ["desktop", "tablet"], "visits": [9000, 1000], "events": [30, 0]}
    assert trodden.locate(table | {"usual_visits": [63_000, 7000], "usual_events": [0, 0]}) == []


def test_a_past_too_short_to_show_events_blames_no_slice():
    table = {"device": ["desktop", "mobile"], "visits": [1000, 1000], "events": [100, 0]}
    assert trodden.locate(table | {"usual_visits": [10, 10], "usual_events": [0, 0]}) == []


def test_nan_and_a_key_that_a_row_lacks_are_no_value():
    rows = counts([({"browser": None}, 0.2)])[::-1]
    lacking = [{name: value for name, value in row.items() if value is not None} for row in rows]
    with_nan = [row | {"browser": row["browser"] or float("nan")} for row in rows]
    assert "browser" not in lacking[0]
    assert trodden.locate(lacking) == trodden.locate(with_nan) == [{"browser": None}]


def test_a_data_frames_index_is_an_attribute_unless_it_numbers_the_rows():
    pandas = pytest.importorskip("pandas", reason="pandas is no dependency")
    table = {"shard": [1, 2, 3], "visits": 1000, "events": [100, 10, 100], "usual_visits": 5000}
    frame = pandas.DataFrame(table | {"usual_events": 500})
    for each in (frame, frame.set_index("shard"), pandas.concat([frame[:1], frame[1:]], keys=[0, 1])):
        assert trodden.locate(each) == [{"shard": 2}]


def test_events_may_outnumber_visits_and_attributes_be_numbers():
    table = {"shard": [1, 2, 3], "visits": [90, 100, 110], "events": [450, 1500, 540]}
    assert trodden.locate(table | {"usual_visits": [400] * 3, "usual_events": [2000.5] * 3}) == [{"shard": 2}]


def test_odd_tables():
    table = pa.Table.from_pylist(counts([({"country": "NZ"}, 0)]))
    assert trodden.locate(table[:0]) == trodden.locate(table[:1]) == trodden.locate(table.drop(SHARES)) == []
    assert trodden.locate([]) == []
    assert trodden.locate(table.to_pydict() | {"country": table["country"]}) == [{"country": "NZ"}]
    assert trodden.locate(table.append_column("plan", pa.nulls(len(table)))) == [{"country": "NZ"}]
    for wrong, message in [
        (table.drop("events"), "no column events"),
        (table.drop("events").append_column("events", table["device"]), "events must hold numbers"),
        ([{"visits": -1, "events": 0, "usual_visits": 1, "usual_events": 0}], "-1 for visits"),
        (table.append_column("tags", pa.array([["a"]] * len(table))), "no list"),
        ("counts.csv", "needs a table"),
        ([("US", 1, 1, 1, 1)], "must be a dict"),
        (table.append_column("device", table["browser"]), "more than one column device"),
    ]:
        with pytest.raises(trodden.UsageError, match=message):
            trodden.locate(wrong)


def test_real_incidents_of_a_video_service(shared):
    right = named = 0
    folder = shared / "data/root_causes"
    as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(("cdn", "bitrate", "p2p"), pa.string()))
    for case in map(json.loads, (folder / "causes.jsonl").read_text().splitlines()):
        slices = trodden.locate(pyarrow.csv.read_csv(folder / case["file"], convert_options=as_text))
        right += sum(each in case["cause"] for each in slices)
        named += len(slices) + len(case["cause"])
    assert 2 * right / named >= 0.7
