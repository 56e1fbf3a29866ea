import subprocess
import sys

import pyarrow as pa
import pytest

from mr.jobs.build_tree import BuildTree
from mr.runtime.protocol import Block, BlockProtocol, JsonProtocol, hadoop_partition
from mr.steps.messages import Digested
from storage.store import Store
from tests.site import at
from trodden.datasets.digests import DIGESTS

TABLE = pa.table({"text": ["tab\t", "line\r\n", None]})


@pytest.mark.parametrize("reducers", [1, 3, 31, 961, 1000])
def test_each_key_reaches_its_own_reducer(reducers):
    lines = [BlockProtocol(reducers).write(key, Block(0, TABLE)) for key in range(2 * reducers)]
    assert [hadoop_partition(line.split(b"\t")[0], reducers) for line in lines] == [*range(reducers)] * 2


def test_lines_sort_as_their_numbers_do_and_come_back_equal():
    wire, pairs = BlockProtocol(1), [(key, order) for key in (9, 10, 100) for order in (-1, 9, 10, 100)]
    lines = [wire.write(key, Block(order, TABLE)) for key, order in pairs]
    assert lines == sorted(lines)
    assert all(line.count(b"\t") == 2 and len(line.splitlines()) == 1 for line in lines)
    assert [wire.read(line) for line in lines] == [(key, Block(order, TABLE)) for key, order in pairs]


@pytest.mark.parametrize("names", [0, 128, 256, 257, 65_536, 65_537])
def test_a_large_block_comes_back_equal_however_many_names_it_has(names):
    column = pa.array([*map(str, range(names)), *[None] * 50_000], pa.string()).dictionary_encode()
    wire, block = BlockProtocol(1), Block(0, pa.table({"name": column, "place": range(len(column))}))
    assert wire.read(wire.write(0, block)) == (0, block)


@pytest.mark.parametrize("line", [b'["a\\tb"]', b'120\t["a\\tb"]', b'["a\\tb"]\t'])
def test_json_lines_are_read_as_hadoop_hands_them_over(line):
    assert JsonProtocol(list[str]).read(line) == (None, ["a\tb"])


def test_a_job_runs_alone(site):
    site.write("1.csv", [("u", at(1), "/a")])
    site.cli("run", "--only", "paths", "--save-jobs", site.folder / "jobs")
    (folder,) = site.folder.glob("jobs/*-build_tree")
    command = [sys.executable, "-m", "mr.jobs.build_tree", "--spec", "spec.json", "tasks.jsonl"]
    output = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
    results = [BuildTree([]).output_protocol().read(line)[1] for line in output.splitlines()]
    (result,) = (each for each in results if isinstance(each, Digested))
    (stored,) = DIGESTS.of(site.snapshot())["2026-01-01"].files
    assert Store(str(site.store)).read_table(result.file) == Store(str(site.store)).read_table(stored)
