"""moto accepts EMR's steps but never runs them. This runs each one, from what was requested alone."""

import os
import shlex
import subprocess
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from botocore.awsrequest import AWSResponse

from mr.runtime.protocol import hadoop_partition
from storage import filesystems


class FakeEmr:
    """Listens in on a boto3 session, and takes the part of the cluster."""

    def __init__(self, session):
        self.calls = []
        self._states = {}
        session.events.register("provide-client-params", self._record)
        session.events.register("after-call.emr.DescribeStep", self._finish_step)
        # moto has no CancelSteps.
        session.events.register(
            "before-call.emr.CancelSteps", lambda **_: (AWSResponse("", 200, {}, None), {})
        )

    def requests(self, operation):
        return [parameters for _, name, parameters in self.calls if name == operation]

    def run_step(self, arguments):
        """Whether a step of `hadoop-streaming ARGUMENTS` succeeds."""
        options = defaultdict(list)
        for name, value in zip(arguments[::2], arguments[1::2], strict=True):
            options[name].append(value)
        with TemporaryDirectory() as folder:
            for shipped in options["-files"][0].split(","):
                url, name = shipped.split("#")
                Path(folder, name).write_bytes(filesystems.read_bytes(url))
            try:
                parts = list(_stream(options, folder))
            except subprocess.CalledProcessError:
                return False
        for number, part in enumerate(parts):
            filesystems.write_bytes(f"{options['-output'][0].rstrip('/')}/part-{number:05}", part)
        return True

    def _record(self, params, model, **_):
        self.calls.append((model.service_model.service_name, model.name, dict(params)))

    def _finish_step(self, parsed, **_):
        step = parsed["Step"]
        if step["Id"] not in self._states:
            self._states[step["Id"]] = "COMPLETED" if self.run_step(step["Config"]["Args"][1:]) else "FAILED"
        step["Status"]["State"] = self._states[step["Id"]]


def _stream(options, folder):
    environment = os.environ | dict(pair.split("=", 1) for pair in options["-cmdenv"])

    def run(command, partition, data):
        task = environment | {"mapreduce_task_partition": str(partition)}
        return subprocess.check_output(shlex.split(options[command][0]), input=data, cwd=folder, env=task)

    (source,) = options["-input"]
    urls = [file.url for file in filesystems.list_files(source)] or [source]
    mapped = run("-mapper", 0, b"".join(map(filesystems.read_bytes, urls)))
    if not options["-reducer"]:
        yield mapped
        return
    reducers = int(dict(pair.split("=", 1) for pair in options["-D"])["mapreduce.job.reduces"])
    shares = defaultdict(list)
    for line in sorted(mapped.splitlines(keepends=True)):
        shares[hadoop_partition(line.partition(b"\t")[0], reducers)].append(line)
    for partition, lines in shares.items():
        yield run("-reducer", partition, b"".join(lines))
