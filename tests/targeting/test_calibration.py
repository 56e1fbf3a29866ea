import numpy as np
import pytest
from scipy.special import expit

from targeting.evaluation.calibration import calibrate

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("scale", [1, 30])
def test_a_bent_curve_is_found_whatever_the_scores_scale(scale):
    rng = np.random.default_rng(scale)
    scores = rng.normal(size=200_000)
    truth = expit(np.where(scores < 0, 0.5, 2) * scores - 2)
    curve = calibrate(scores * scale, rng.random(len(scores)) < truth)
    assert np.abs(curve(scores * scale) - truth).mean() < 0.005


@pytest.mark.parametrize("size", [2, 50, 20_000])
def test_it_rises_where_the_classes_are_apart_or_the_wrong_way_round(size):
    scores = np.linspace(-3, 3, size)
    apart, wrong = (calibrate(scores, positive)(scores) for positive in (scores > 0, scores < 0))
    assert (np.diff(apart) >= 0).all() and apart[0] < 0.1 < 0.9 < apart[-1]
    assert (np.diff(wrong) > 0).all() and wrong == pytest.approx(0.5, abs=0.01)
