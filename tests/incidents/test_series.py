import numpy as np
import pyarrow as pa

from clickstream.time.calendar import Batches, Calendar
from clickstream.time.lengths import HOUR
from dect.grid import Grid
from incidents.series import SeriesSums
from metrics.activity import SCHEMA


def test_stored_days_add_up_as_a_plain_count():
    """Buckets of six hours, of which some are not judged, and hours from before the grid and after it."""
    rng, pages = np.random.default_rng(0), ["/a", "/b", "/c", "/never"]
    grid = Grid.of(Batches(Calendar("UTC"), 6 * HOUR), dict.fromkeys(range(4, 16), 1))
    judged, expected, days = rng.random(len(grid)) < 0.8, np.zeros((len(pages), len(grid))), []
    for day in range(5):
        rows = []
        for row in rng.permutation(3)[:2]:
            hours, amounts = 24 * day + np.sort(rng.permutation(24)[:10]), rng.integers(1, 9, 10)
            rows.append({"measure": "page", "name": pages[row], "periods": hours * HOUR, "amounts": amounts})
            for bucket, amount in zip(hours // 6 - 4, amounts, strict=True):
                if 0 <= bucket < len(grid) and judged[bucket]:
                    expected[row, bucket] += amount
        days.append(pa.Table.from_pylist(rows, SCHEMA))

    sums, keys = SeriesSums(days, [], grid, judged, {}), [(page, None, None, None) for page in pages]
    assert sums.of("page", keys).tolist() == expected.tolist()
