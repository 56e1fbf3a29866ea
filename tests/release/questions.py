"""What is asked of the first release's store, by that release and by today's code alike.

It goes only through the commands and `import trodden`, as a user's program does.
"""

import csv
import io
import json
import shlex
import shutil
import tarfile
from pathlib import Path

import msgspec
import pyarrow as pa
from click.testing import CliRunner

import trodden
from trodden.cli.main import cli

ARCHIVE = Path(__file__).with_name("shop.tar.xz")
ANSWERS = Path(__file__).with_name("answers.json.xz")

LISTINGS = (
    "status",
    "status --rejected",
    "paths --by total",
    "paths --context /cart --target /pay",
    "paths --start --context / --by batch --zeros --from 2025-03-09 --to 2025-03-11",
    "anomalies",
    "decompose --context /cart --target /pay",
    "clicks /cart --event purchase",
    "clicks /shop/tent --event ad_click --within step --by week",
    "funnel / /cart /pay",
    "funnel /cart /pay --from 2025-03-16 --to 2025-03-16 --compare 2025-03-11..2025-03-15",
    "predict /shop/tent /cart",
    "profiles",
    "profiles --period weekly --user u10",
    "profiles --period daily --date 2025-03-07 --user u5",
    "profiles --from 2025-03-04 --to 2025-03-12 --user u5",
    "features",
    "campaigns",
    "segment tents",
    "segment tents --all",
    "segment tents --reasons --limit 3",
)
CALLS = {
    "status": {},
    "rejected_rows": {},
    "paths": {"context": ["/cart"], "target": "/pay", "by": "batch", "since": "2025-03-15"},
    "anomalies": {},
    "missing_data": {},
    "decompose": {"context": "/cart", "target": "/pay"},
    "clicks": {"step": "/cart", "event": "purchase"},
    "funnel": {"steps": ["/", "/cart"]},
    "predict": {"steps": ["/"], "start": True},
    "profiles": {"user": "u10"},
    "features": {"user": "u10"},
    "campaigns": {},
    "segment": {"name": "tents", "reasons": True},
}
EXPORTS = ("segments/tents.csv", "segments/entered/tents.csv", "segments/left/tents.csv")


class Shop:
    def __init__(self, folder):
        self.folder, self.config, self.store = folder, folder / "trodden.toml", folder / "store"

    @classmethod
    def unpack(cls, folder):
        with tarfile.open(ARCHIVE) as archive:
            archive.extractall(folder, filter="data")
        return cls(folder.resolve())

    def deliver(self, logs):
        shutil.copytree(self.folder / logs, self.folder / "logs", dirs_exist_ok=True)

    def command(self, line, status=0):
        words = [*shlex.split(line), "-c", str(self.config)]
        result = CliRunner().invoke(cli, words, catch_exceptions=False)
        assert result.exit_code == status, f"trodden {line}: {result.output}"
        return result.stdout_bytes

    def call(self, name, /, **arguments):
        return getattr(trodden, name)(config=self.config, **arguments)

    def answers(self):
        """Rows, by the question. Its first word says what kind of rows they are."""
        found = {line: _json_rows(self.command(f"{line} --format jsonl")) for line in LISTINGS}
        found["missing_data in Python"] = _rows(self.call("missing_data"))
        found["egads"] = _csv_rows(self.command("egads --context /cart --target /pay"))
        found |= {f"export {name}": _csv_rows((self.store / name).read_bytes()) for name in EXPORTS}
        return self._portable(found)

    def answers_in_other_forms(self):
        found = {f"{line} --format csv": _csv_rows(self.command(f"{line} --format csv")) for line in LISTINGS}
        found |= {f"{name} in Python": _rows(self.call(name, **given)) for name, given in CALLS.items()}
        return self._portable(found)

    def _portable(self, answers):
        text = json.dumps(answers).replace(json.dumps(str(self.folder))[1:-1], "SHOP")
        return json.loads(text)


def next_night(shop):
    shop.deliver("next-logs")
    shop.command("run")


def next_night_beside_the_old_logs(shop):
    shop.deliver("old-logs")
    shop.deliver("next-logs")
    shop.command("run", status=1)  # the file that was held back is among them


def forget(shop):
    shop.command("forget leaving-one")


def rebuild(shop):
    shop.command("run --rebuild")


CHANGES = (next_night, next_night_beside_the_old_logs, forget, rebuild)


def _rows(result):
    rows = result.to_pylist(maps_as_pydicts="strict") if isinstance(result, pa.Table) else [result]
    return msgspec.to_builtins(rows)


def _json_rows(data):
    return [json.loads(line) for line in data.splitlines()]


def _csv_rows(data):
    rows = csv.DictReader(io.StringIO(data.decode(), newline=""))
    return [{name: _cell(text) for name, text in row.items()} for row in rows]


def _cell(text):
    try:
        return json.loads(text)
    except ValueError:
        return text
