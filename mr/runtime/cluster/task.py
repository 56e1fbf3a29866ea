"""What starts a task in a process of its own: `python -m mr.runtime.cluster.task JOB.py ARGS...`.

A task's error is left in the store for the driver, which spares it a hunt through the cluster's logs.
No compiled library is imported here, so that a node which lacks one can still say so.
"""

import json
import os
import runpy
import secrets
import sys
import threading
import time
import traceback
from collections import Counter
from pathlib import Path

from clickstream.errors import TroddenError, UsageError
from storage import filesystems

_HEARTBEAT_SECONDS = 60


def main() -> None:
    del sys.argv[0]
    if "mapreduce_job_local_dir" in os.environ:
        threading.Thread(target=_beat, daemon=True).start()
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except Exception as error:
        store = json.loads(Path(sys.argv[sys.argv.index("--spec") + 1]).read_bytes())["store"]
        # Named like any file of this run, so that it is collected as garbage if the driver dies.
        url = f"{_folder(store['url'])}/{store['writer']}-{secrets.token_hex(6)}.json"
        filesystems.replace_bytes(url, json.dumps(_describe(error)).encode())
        raise


def take_failures(store_url: str, writer: str) -> list[TroddenError]:
    """Remove and return the errors that a run's attempts have left, the most frequent first."""
    urls = [file.url for file in filesystems.glob(f"{writer}-*.json", _folder(store_url))]
    reports = Counter(tuple(json.loads(filesystems.read_bytes(url))) for url in urls)
    filesystems.remove(urls)
    return [(UsageError if usage else TroddenError)(text) for (usage, text), _ in reports.most_common()]


def _folder(store_url: str) -> str:
    return f"{store_url}/data/failures"


def _describe(error: Exception) -> tuple[bool, str]:
    """Whether the error is one of usage, and what the user is to read."""
    if isinstance(error, TroddenError):
        return isinstance(error, UsageError), str(error)
    return False, f"a task of {sys.argv[0]} failed:\n{''.join(traceback.format_exception(error)).rstrip()}"


def _beat() -> None:
    """Hadoop kills a task that is silent for ten minutes, as one that reads a huge log would be."""
    while True:
        time.sleep(_HEARTBEAT_SECONDS)
        os.write(2, b"reporter:status:working\n")


if __name__ == "__main__":
    main()
