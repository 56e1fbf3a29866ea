"""trodden anomalies"""

import logging
import shutil
import sys
import textwrap
from pathlib import Path
from typing import Any

import click
import pyarrow as pa

from clickstream.time.calendar import instant
from dect.incidents.wording import period
from storage.snapshot import Snapshot
from trodden.api.anomalies import gap_table, incident_table
from trodden.api.arguments import times_between
from trodden.cli.options import listing_options
from trodden.cli.output import write_result
from trodden.cli.tables import show_context, show_target
from trodden.cli.terminal import printable
from trodden.datasets.incidents import search_facts
from trodden.project import Project, read

log = logging.getLogger("trodden")

_RELATED_SHOWN = 3
_GAPS_SHOWN = 10


@click.command()
@click.option("--since", metavar="DAY", help="Only those that had not ended by this day or time.")
@click.option("--fail", is_flag=True, help="Exit 1 if there is an incident that is not muted.")
@click.option("--muted", is_flag=True, help="Also those that [[known]] mutes.")
@listing_options
def command(
    since: str | None, fail: bool, muted: bool, format: str, output: Path | None, config: Path
) -> None:
    """Incidents on paths, gravest first.

    An incident is a spike, a ravine or a lasting shift in the share of visitors who take a path. Each
    cause is told once, with the paths that moved with it. Missing data is shown, and is no incident.

    \b
    Examples:
      trodden anomalies
      trodden anomalies --since "$(date -d yesterday +%F)" --fail
      trodden anomalies --format jsonl
    """

    def look(project: Project, snapshot: Snapshot) -> tuple[pa.Table, list[str], int]:
        first = times_between(project, since, None).start
        gaps = [
            (instant(gap["start"]), instant(gap["end"])) for gap in gap_table(project, snapshot).to_pylist()
        ]
        missing = [period(start, end, project.batches) for start, end in gaps if end > first]
        return incident_table(project, snapshot, since, muted=True), missing, search_facts(snapshot).watched

    incidents, missing, watched = read(config, "anomalies", look)
    heard = incidents.filter(pa.array([not each for each in incidents["muted"].to_pylist()], pa.bool_()))
    shown = incidents if muted else heard
    remarks = [f"Data is missing {when}." for when in missing[-_GAPS_SHOWN:]]
    if earlier := len(missing) - len(remarks):
        remarks.insert(0, f"Data is missing in {earlier:,} earlier stretches too.")
    if hidden := len(incidents) - len(shown):
        remarks.append(f"{hidden:,} muted by [[known]]; --muted shows them.")

    if format != "table":
        for remark in remarks:
            log.warning(remark)
    nothing = f"No incidents on the {watched:,} paths that are watched." if watched else "No path was judged."
    paragraphs = [_told(row) for row in shown.to_pylist()] or [nothing]
    write_result(shown, format, output, lambda _: "\n\n".join([*paragraphs, "\n".join(remarks)]))
    if fail and len(heard):
        sys.exit(1)


def _told(row: dict[str, Any]) -> str:
    tags = [row["kind"], *(tag for tag in ("ongoing", "muted") if row[tag])]
    lines = [row["sentence"]]
    if related := row["related"]:
        paths = "; ".join(_path(each) for each in related[:_RELATED_SHOWN])
        more = len(related) - _RELATED_SHOWN
        lines.append(f"Moved with it: {paths}" + f"; and {more:,} more" * (more > 0))
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    wrapper = textwrap.TextWrapper(width, "  ", "  ", break_long_words=False, break_on_hyphens=False)
    return "\n".join([f"{row['id']}  {', '.join(tags)}", *(wrapper.fill(printable(line)) for line in lines)])


def _path(path: dict[str, Any]) -> str:
    return f"{show_context(path['context'])} → {show_target(path['target'])}"
