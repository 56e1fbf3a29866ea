"""A job that reports how it was run, or goes wrong as it is told to."""

import os
import time

import pyarrow as pa

import mr
from clickstream.errors import UsageError
from mr.runtime.job import Job
from mr.runtime.protocol import Block


class Probe(Job[str, int, dict]):
    def mapper(self, _, task):
        if self.spec == "crash":
            raise ZeroDivisionError("nothing to divide by")
        if self.spec == "refuse":
            raise UsageError("that setting is wrong")
        if self.spec == "vanish":
            os._exit(9)
        if self.spec == "hang":
            time.sleep(600)
        for key in range(7):
            yield key, Block(4 - task, pa.table({"text": [f"tab\tand\r\nnewline é {task}"]}))

    def reducer(self, key, blocks):
        texts = [block.table["text"][0].as_py() for block in blocks]
        reducer = int(os.environ["mapreduce_task_partition"])  # noqa: SIM112 (Hadoop's spelling)
        yield None, {"key": key, "reducer": reducer, "texts": texts, "shipped": "trodden.zip" in mr.__file__}


if __name__ == "__main__":
    Probe.run()
