import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

from dect.incidents.contrast import Sums, contrast

counts = st.integers(1, 100_000)


@given(counts, counts, counts, counts, st.floats(0.01, 0.99))
def test_with_no_season_it_is_the_g_test_of_a_two_by_two_table(
    taken, passed, taken_before, passed_before, share
):
    def sums(hits, misses):
        return Sums(*np.array([[hits], [share * (hits + misses)], [hits + misses]]))

    found = contrast(sums(taken, passed), sums(taken_before, passed_before))
    table = [[taken, passed], [taken_before, passed_before]]
    g = chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert found.deviance[0] == pytest.approx(g, abs=1e-4, rel=1e-6)
    assert found.expected[0] == pytest.approx(
        (taken + passed) * taken_before / (taken_before + passed_before), 1e-5
    )
    if g > 1e-3:
        assert np.sign(found.shift[0]) == np.sign(taken * passed_before - passed * taken_before)
