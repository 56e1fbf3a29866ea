"""The demo's folder: the shop's logs, one a day, and its settings."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from clickstream.errors import UsageError
from trodden.demo.simulate import DAYS, SESSIONS, simulate

MARKER = ".trodden-demo"
SETTINGS = """\
# A simulated outdoor shop. Change anything here, then `trodden run` again.

[[source]]
files = ["logs/*.csv"]
format = "csv"
columns = { user = "user", account = "account" }
attributes = { device = "device", browser = "browser", country = "country", source = "source" }

[paths]
batch = "1h"
window = 6
order = 3

[[funnel]]
name = "Checkout"
steps = ["/cart", "/address", "/pay", "event:purchase"]

[profiles]
partitions = 2

[anomalies]
false_alarms = 0.05

[[campaign]]
name = "camping"
conversion = { type = "purchase", category = "Camping" }

[[campaign]]
name = "running"
conversion = { type = "purchase", category = "Running" }
"""


def write_shop(folder: Path, sessions: int = SESSIONS, days: int = DAYS, seed: int = 1) -> Path:
    """Fill a new or empty folder, or complete an earlier demo's. Return its settings file.

    A file that is there already is left as it is, since the user may have changed it.
    """
    if folder.exists() and not (folder / MARKER).exists() and (folder.is_file() or any(folder.iterdir())):
        raise UsageError(f"{folder} exists and is not a demo's folder: name a new or empty one")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).touch()
    (folder / "logs").mkdir(exist_ok=True)

    log = simulate(sessions, days, seed)
    dates, firsts = np.unique(log["time"].to_numpy().astype("datetime64[D]"), return_index=True)
    times = pc.replace_substring(log["time"].cast(pa.string()), " ", "T")
    log = log.set_column(log.column_names.index("time"), "time", times)
    for date, first, end in zip(dates, firsts, [*firsts[1:], len(log)], strict=True):
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(log[first:end], text, pyarrow.csv.WriteOptions(quoting_style="none"))
        _create(folder / "logs" / f"{date}.csv", text.getvalue().to_pybytes())
    _create(folder / "trodden.toml", SETTINGS.encode())
    return folder / "trodden.toml"


def _create(path: Path, content: bytes) -> None:
    if not path.exists():
        # An interrupted demo must not leave half a file for the next one to keep.
        partial = path.with_name(f"{MARKER}.partial")
        partial.write_bytes(content)
        partial.rename(path)
