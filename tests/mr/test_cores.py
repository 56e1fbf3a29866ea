"""How many cores there are, and the threads that use them."""

import threading

import pytest

from mr.runtime.cores import in_threads, usable_cores


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "9000000 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
    ],
)
def test_a_containers_quota_counts(tmp_path, monkeypatch, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr("mr.runtime.cores._CGROUP", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    assert usable_cores() == cores


def test_tasks_run_at_once_and_come_in_order():
    meeting = threading.Barrier(3, timeout=30)
    assert list(in_threads(lambda task: (meeting.wait(), task)[1], range(30), 3)) == list(range(30))


def test_a_failure_ends_the_threads_and_leaves_later_tasks_undone():
    begun, threads = [], threading.active_count()
    with pytest.raises(ZeroDivisionError):
        list(in_threads(lambda task: begun.append(task) or 1 / (task - 3), range(100), 2))
    assert len(begun) < 10 and threading.active_count() == threads
