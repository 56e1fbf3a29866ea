import threading
from contextvars import copy_context

from clickstream.threads import CORES, side_by_side


def test_work_is_spread_once_over_the_tasks_cores_and_comes_in_order():
    meeting = threading.Barrier(3, timeout=30)

    def work(number):
        meeting.wait()
        assert side_by_side(lambda _: threading.get_ident(), range(2)) == [threading.get_ident()] * 2
        return number

    task = copy_context()
    task.run(CORES.set, 3)
    assert task.run(side_by_side, work, iter(range(30))) == list(range(30))
