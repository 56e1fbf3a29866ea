"""Putting the report together from one state of the store, of which any part may be absent."""

from clickstream.time.calendar import date_of
from dect.grid import Grid
from dect.incidents.history import FINEST
from mr.runtime.runners import Runner
from storage.snapshot import Snapshot
from trodden.datasets.digests import sessions_by_batch
from trodden.datasets.incidents import search_facts
from trodden.project import Project
from trodden.report import wording
from trodden.report.campaigns import campaigns
from trodden.report.changes import MOST_INCIDENTS, change, suffixes, unmuted_incidents
from trodden.report.choice import choose_paths
from trodden.report.clicks import Clicks, clicks
from trodden.report.draft import Draft
from trodden.report.health import health
from trodden.report.page import render
from trodden.report.paths import explorer, trace
from trodden.report.periods import DAYS
from trodden.state.health import Status, status_of


def compose(project: Project, snapshot: Snapshot, runner: Runner, now: int) -> bytes:
    """It starts at most two jobs, and they write nothing to the store."""
    draft, status = Draft(project, snapshot, runner), status_of(project, snapshot)
    sessions = sessions_by_batch(snapshot)
    grid = Grid.of(project.batches, sessions, days=DAYS, finest=FINEST) if sessions else None
    period = _period(draft, status, grid)
    incidents = unmuted_incidents(draft)
    choice = choose_paths(project.store, snapshot)

    changes, paths, rates = [], None, Clicks()
    if grid and choice.pages:
        shown = incidents[:MOST_INCIDENTS]
        traces = trace(draft, grid, choice, dict.fromkeys(path for each in shown for path in suffixes(each)))
        changes = [change(draft, incident, grid, traces) for incident in shown]
        paths = explorer(draft, grid, traces)
        rates = clicks(draft, project.batches.days(grid.span), choice.pages)
    models = campaigns(draft)
    proven = [model for model in models if model.state == "ready" and model.sentence]
    return render(
        period=period,
        timezone=project.settings.timezone,
        sessions=int(grid.sessions.sum()) if grid else 0,
        incidents=len(incidents),
        changes=changes,
        watched=search_facts(snapshot).watched,
        search_note=search_facts(snapshot).note,
        findings=rates.findings,
        campaigns=models,
        campaigns_set=bool(project.settings.campaign),
        best_campaign=max(proven, key=lambda model: model.lift, default=None),
        health=health(draft, status, grid, now),
        behind=[part for part in status.behind if part != "report"],
        left_out=draft.left_out,
        data={"steps": draft.step_names, "charts": draft.charts, "paths": paths, "clicks": rates.explorer},
    )


def _period(draft: Draft, status: Status, grid: Grid | None) -> str:
    if not (status.first_day and status.last_day):
        return "no events yet"
    first = status.first_day
    if grid and grid.first > min(sessions_by_batch(draft.snapshot)):
        first = date_of(draft.project.batches.days(grid.span).start)
        draft.left_out.append((f"Paths and click rates before the newest {DAYS} days.", "trodden paths"))
    return wording.days(first, status.last_day)
