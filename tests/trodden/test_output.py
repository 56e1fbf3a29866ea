"""JSON Lines are made a column at a time, and must be what a row at a time would give."""

from datetime import UTC, datetime
from itertools import pairwise

import msgspec
import pyarrow as pa
import pytest

from trodden.cli.output import write_result

ROWS = {
    'a "name"\n': ["", None, 'é"\\\n\0', ""],
    "count": [-(2**63), 0, None, 7],
    "share": [1.0, 1e-7, float("nan"), None],
    "steps": [[None, "/a"], [], ["/a", "\t"], []],
    "nested": [[[1, None]], [[]], [None], []],
    "perhaps": [None, ["x"], [], None],
    "records": [[{"a": 1.5}], [], [], [{"a": None}]],
    "flag": [True, None, False, True],
    "nothing": [None] * 4,
}


@pytest.mark.parametrize("cuts", [[0, 4], [0, 0, 1, 2, 2, 4], [3, 4], [0, 0]])
def test_json_lines_equal_their_rows(tmp_path, cuts):
    table, times = pa.table(ROWS), [datetime(2026, 1, 2, 3, 4, 5, 6, UTC), None] * 2
    stamped = table.append_column("time", [times])
    pieces = [stamped[start:stop] for start, stop in pairwise(cuts)]
    write_result(pieces, "jsonl", tmp_path / "rows")
    rows = table.append_column("time", [["2026-01-02T03:04:05Z", None] * 2])[cuts[0] : cuts[-1]].to_pylist()
    assert (tmp_path / "rows").read_bytes() == msgspec.json.Encoder().encode_lines(rows)
