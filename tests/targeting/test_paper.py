"""Each weighting and selection against a worked example."""

from math import hypot, log

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.metrics import mutual_info_score

from targeting.recipes import selection
from targeting.recipes.weighting import Weigher
from targeting.settings import PaperSettings
from tests.targeting.shops import FIRST_DAY, PLANTED, Study, activity_of, simulate

# The paper's own example: p twice on day 1, p and q on day 2, r on day 3, q on day 4.
VISITS = [(1, "p"), (1, "p"), (2, "p"), (2, "q"), (3, "r"), (4, "q")]


@pytest.mark.parametrize(
    ("weighting", "weights"),
    [
        ("days", [2, 2, 1]),
        ("sum", [3, 2, 1]),
        ("log", [1 + log(2), 1, 1]),
        ("recency", [1.25**-4 + 1.25**-3, 1.25**-3 + 1.25**-1, 1.25**-2]),
    ],
)
def test_weightings_are_normalised_within_each_type(weighting, weights):
    events = [("u", day, "page", page) for day, page in VISITS] + [("u", 2, "ad_view", "ad")] * 9
    activity = activity_of([*events, ("v", 1, "page", "r")])
    histories = activity.histories(np.array([0, 1]), np.full(2, FIRST_DAY + 5), 28)
    weighted = Weigher(weighting, 1.25).weigh(histories)
    assert [name for _, name in weighted.columns] == ["ad", "p", "q", "r"]
    expected = [[1, *np.divide(weights, hypot(*weights))], [0, 0, 0, 1]]
    np.testing.assert_allclose(weighted.matrix.toarray(), expected)


POSITIVES = csr_array([[1.0, 1, 0, 1], [1, 1, 0, 0]])
NEGATIVES = csr_array([[0.0, 1, 1, 1], [0, 1, 1, 0], [0, 1, 0, 1], [0, 1, 0, 0]])


def test_selection_by_type():
    names = [("ad_view.item", "7"), ("ad_view.category", "Cars"), ("page.item", "/")]
    assert selection.by_type(names, ["ad_view.item"]).tolist() == [False, True, True]
    assert selection.by_type(names, ["ad_view.*"]).tolist() == [False, False, True]


def test_selection_by_existence():
    assert selection.by_existence(POSITIVES, NEGATIVES, 1, 2).tolist() == [False, True, False, True]
    assert selection.by_existence(POSITIVES, NEGATIVES, 2, 0).tolist() == [True, True, False, False]


def test_mutual_information():
    entropy = log(3) - 2 / 3 * log(2)
    expected = [entropy, 0, entropy - 2 / 3 * log(2), 0]
    np.testing.assert_allclose(selection.mutual_information(POSITIVES, NEGATIVES), expected, atol=1e-12)
    assert expected[2] == pytest.approx(mutual_info_score([1, 1, 0, 0, 0, 0], [0, 0, 1, 1, 0, 0]))


def test_the_white_list_is_the_union_over_campaigns():
    informations = np.array([[0.9, 0.5, 0.1, 0.2, 0], [0.9, 0, 0.1, 0.2, 0.7]])
    allowed = np.array([False, True, True, True, True])
    assert selection.white_list(informations, allowed, 1).tolist() == [False, True, False, False, True]


def test_l1_keeps_only_the_feature_that_separates():
    features = csr_array(np.tile([[1.0, 1, 0], [1, 0, 1], [0, 1, 0], [0, 0, 1]], (25, 1)))
    assert selection.by_l1(features, np.tile([True, True, False, False], 25), 0.1).tolist() == [
        True,
        False,
        False,
    ]


@pytest.fixture(scope="module")
def activity():
    return activity_of(simulate(1500, 30))


@pytest.mark.parametrize(
    ("paper", "sizes"),
    [
        ({"selection": "types", "drop_types": ("*.cluster", "purchase.*")}, [41]),
        ({"selection": "existence", "min_negatives": 1000}, [1]),
        ({"selection": "mutual-information", "top_features": 5}, [5]),
        ({"selection": "l1"}, range(1, 30)),
        ({"selection": "mutual-information+l1", "top_features": 5, "cost": 0.001}, range(1, 5)),
    ],
)
def test_the_recipe_applies_each_selection(activity, paper, sizes):
    model, summary = Study.of(activity, recipe="paper", paper=PaperSettings(**paper)).train()
    assert summary.model_size in sizes
    if summary.model_size > 1:
        assert ("page.item", PLANTED) in model.features
        assert summary.auc > 0.7


def test_a_selection_that_leaves_nothing_says_so(activity):
    _, summary = Study.of(activity, recipe="paper", paper=PaperSettings(min_negatives=10**6)).train()
    assert (summary.state, summary.auc) == ("uncertain", None)
    assert "left no feature" in summary.messages[-1]
