"""Two nights on three nodes, of which one is lost in the middle of a job: `make test-cluster`."""

# ruff: noqa: PTH207 (Path.glob fails on a folder that YARN removes meanwhile)
import re
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from glob import glob
from pathlib import Path

import pytest

from mr.runtime.signals import unwinding_on_termination
from storage import commits, filesystems
from tests.hadoop.cluster import fetch_json, running_cluster
from tests.hadoop.deployment import Deployment, differences
from tests.hadoop.fixtures import write_hadoop_conf
from tests.mr.test_parity import IN_ONE_JVM, SOURCE, answers, as_csv, traffic
from trodden.datasets import registry
from trodden.datasets.report import REPORT
from trodden.project import Project

pytestmark = pytest.mark.cluster

SETTINGS = """
[paths]
batch = "1d"
window = 2
[profiles]
partitions = 2
[targeting]
history = 7
horizon = 3
target_days = 3
[[campaign]]
name = "buyers"
conversion = { type = "purchase" }
holdout = "20%"
"""
SPECULATION = {
    "mapreduce.map.speculative": True,
    "mapreduce.reduce.speculative": True,
    # Hadoop starts no twin of an attempt that reports all its input as read, as a small one does at once.
    "mapreduce.task.progress-report.interval": 120_000,
}
STRAGGLER = r"ingest_logs \w+_m_000000_0$"
REDUCERS = r"roll_profiles \w+_r_\d+_0$"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with (
        unwinding_on_termination(),
        running_cluster(tmp_path_factory.mktemp("cluster"), nodes=3) as cluster,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in cluster.environment().items():
            patch.setenv(name, value)
        patch.setattr(tempfile, "tempdir", str(cluster.disks / "driver"))
        yield cluster


def test_a_node_sees_no_disk_but_its_own(cluster):
    def can(*command):
        here = cluster.disks / "node-1"
        return not subprocess.run(cluster.on("node-1", [*command]), cwd=here, capture_output=True).returncode

    files = [disk / "file" for disk in sorted(cluster.disks.iterdir())]
    for file in files:
        file.touch()
    assert [file.parent.name for file in files if can("cat", file)] == ["node-1"]
    assert [file.parent.name for file in files if can("touch", file)] == ["node-1"]
    assert not any(can("test", "-w", shared) for shared in ("/tmp", "/var/tmp", "/dev/shm"))


@contextmanager
def losing_a_node(cluster):
    """Kill the first node with a reducer on hold and without the job's master, and let the others go on.

    Yields a future of the id of that reducer's attempt.
    """
    ended = threading.Event()

    def watch():
        victim = None
        while not ended.wait(0.2):
            for file in map(Path, glob(f"{cluster.disks}/*/nm-local-dir/usercache/*/appcache/*/*/held")):
                if victim:
                    file.unlink(missing_ok=True)
                elif "_r_" in (attempt := read(file)) and not glob(f"{file.parents[1]}/container_*_000001"):
                    cluster.kill(file.relative_to(cluster.disks).parts[0])
                    victim = attempt
        return victim

    def read(file):
        try:
            return file.read_text()
        except FileNotFoundError:  # YARN has cleared its container away
            return ""

    with ThreadPoolExecutor(1) as watcher:
        try:
            yield watcher.submit(watch)
        finally:
            ended.set()


def attempts_of(cluster, pattern):
    """By Hadoop's history, the attempts at each task whose first one matches."""
    jobs = f"http://{cluster.history}/ws/v1/history/mapreduce/jobs"
    for job in fetch_json(jobs)["jobs"]["job"]:
        if re.search(pattern.split()[0], job["name"]):
            for task in fetch_json(f"{jobs}/{job['id']}/tasks")["tasks"]["task"]:
                if re.search(pattern, f"{job['name']} {task['id'].replace('task', 'attempt')}_0"):
                    found = fetch_json(f"{jobs}/{job['id']}/tasks/{task['id']}/attempts")
                    yield sorted(found["taskAttempts"]["taskAttempt"], key=lambda each: each["id"])


def was_replaced(first, *later):
    """Whether the first attempt was given up, and a later one took its place."""
    return first["state"] in ("KILLED", "FAILED") and any(each["state"] == "SUCCEEDED" for each in later)


def stray_files(site):
    store = Project.load(site.config).store
    version = commits.latest(store).version
    kept = (commits.read(store, each) for each in (version - 1, version))
    named = {store.locate(file.path) for snapshot in kept for file in registry.files(snapshot)}
    return {file.url for file in filesystems.list_files(store.locate("data"))} - named


def test_two_nights_equal_inline_though_a_node_is_lost_and_a_task_has_a_twin(cluster, tmp_path):
    sites = inline, hadoop = (
        Deployment(tmp_path, "inline"),
        Deployment(cluster.disks / "driver" / "site", "hadoop", f"hdfs://{cluster.hdfs}/site", workers=2),
    )

    events = traffic()
    early, late = events[: len(events) * 4 // 5], events[len(events) * 4 // 5 :]

    def night(logs, options, questions):
        for site in sites:
            site.configure(SETTINGS, SOURCE)
            for name, rows in logs.items():
                site.deliver(name, as_csv(rows))
            site.cli("run", *options, "--time-limit", "1h")
        assert differences(*(site.contents() | answers(site, *questions) for site in sites)) == []

    # The second night repeats the first one's jobs, so it alone need spread them all over the nodes.
    write_hadoop_conf(hadoop.folder, jobconf=IN_ONE_JVM)
    night({"1.csv": early}, ["--only", "profiles"], ["paths", "profiles"])
    write_hadoop_conf(hadoop.folder, attempts=4, jobconf=SPECULATION, hold=f"{STRAGGLER}|{REDUCERS}")
    with losing_a_node(cluster) as killed:
        logs = {"2.csv": late[:1000], "3.csv": late[1000:]}
        night(logs, [], ["paths", "metrics", "anomalies", "profiles", "campaigns", "segment buyers --all"])

    (straggler,) = (
        each for each in attempts_of(cluster, STRAGGLER) if "Speculation" in each[0].get("diagnostics", "")
    )
    (victim,) = (each for each in attempts_of(cluster, REDUCERS) if each[0]["id"] == killed.result())
    assert was_replaced(*straggler) and was_replaced(*victim)
    assert fetch_json(f"http://{cluster.yarn_web}/ws/v1/cluster/metrics")["clusterMetrics"]["lostNodes"] == 1
    assert hadoop.events() == inline.events() and hadoop.rows("segment", "buyers")
    assert hadoop.rows("anomalies") and REPORT.of(hadoop.snapshot())
    assert stray_files(hadoop) == set()
