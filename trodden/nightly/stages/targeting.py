"""Stage: a model, scores and a segment for every campaign, in three jobs however many there are."""

from msgspec.structs import replace

from mr.jobs.score_users import Entry, Scored, ScoreSpec, ScoreUsers, Segment
from mr.jobs.train_models import TrainModels
from storage.files import File
from storage.snapshot import Snapshot
from targeting.summary import Summary
from trodden.datasets.base import ALL, Partition
from trodden.datasets.campaigns import (
    MODELS,
    SCORES,
    SEGMENT_LISTS,
    SEGMENTS,
    ModelFacts,
    ScoreFacts,
    export_name,
)
from trodden.datasets.events import EVENTS
from trodden.nightly.campaign_inputs import CampaignInputs
from trodden.nightly.stages.base import Night, log
from trodden.project import Project


def stale(project: Project, snapshot: Snapshot) -> str | None:
    inputs, stored = CampaignInputs.of(project, snapshot), SCORES.of(snapshot).get(ALL)
    if inputs is None:
        return "drop the campaigns" if stored else None
    if stored and stored.fingerprint == inputs.fingerprint:
        return None
    count = len(inputs.campaigns)
    return f"train and score {count} campaign{'s' * (count > 1)}"


def build(night: Night, snapshot: Snapshot) -> Snapshot:
    if (inputs := CampaignInputs.of(night.project, snapshot)) is None:
        return snapshot.without([each.name for each in (MODELS, SCORES, SEGMENTS, SEGMENT_LISTS)])
    store, mark = night.project.store, inputs.fingerprint
    spec = inputs.take_census(night.runner, store)
    trained = night.runner.run(
        TrainModels, store, spec, inputs.tasks() if spec.groups else [], len(spec.groups)
    )
    models = {each.summary.name: each.model for each in trained}
    scored = _score(night, snapshot, inputs, models)
    segments = {name: segment for group in scored for name, segment in group.segments.items()}

    summaries = {each.name: each for each in (*spec.training.summaries, *(each.summary for each in trained))}
    described = {}
    for position, (name, summary) in enumerate(summaries.items()):
        finished = _with_segment(summary, segments.get(name))
        for message in finished.messages:
            log.warning("campaign %s: %s", name, message)
        files = (models[name],) if name in models else ()
        described[name] = Partition(mark, files, ModelFacts(position, finished))

    scores = sorted(scored[0].scores, key=lambda file: (file.shard, file.checksum)) if scored else []
    facts = ScoreFacts(inputs.cohort.timeline.scoring_day, inputs.settings.history, inputs.settings.recipe)
    lists = {
        export_name(name, kind): Partition[None](mark, (file,))
        for name, segment in segments.items()
        for kind, file in segment.lists.items()
    }
    snapshot = MODELS.put(snapshot, described)
    snapshot = SCORES.put(snapshot, {ALL: Partition(mark, tuple(scores), facts)})
    snapshot = SEGMENTS.put(
        snapshot, {name: Partition(mark, (each.file,)) for name, each in segments.items()}
    )
    return SEGMENT_LISTS.put(snapshot, lists)


def _score(night: Night, snapshot: Snapshot, inputs: CampaignInputs, models: dict[str, File]) -> list[Scored]:
    previous = {name: segment.files[0] for name, segment in SEGMENTS.of(night.before).items()}
    entries = [Entry(c, models[c.name], previous.get(c.name)) for c in inputs.campaigns if c.name in models]
    spec = ScoreSpec(inputs.cohort, entries, EVENTS.of(snapshot).forgotten)
    tasks = inputs.tasks(inputs.cohort.timeline.scoring_day) if entries else []
    return night.runner.run(ScoreUsers, night.project.store, spec, tasks, len(spec.groups))


def _with_segment(summary: Summary, segment: Segment | None) -> Summary:
    if segment is None and summary.learned_from:
        return Summary(name=summary.name, messages=("no user is an example: all are excluded or unexposed",))
    if segment is None:
        return summary
    # A model of seeds gives the chance of being a seed, which is no conversion.
    expected = segment.expected if summary.learned_from == "conversions" else None
    return replace(
        summary, users=segment.users, segment_size=segment.file.rows, expected_conversions=expected
    )
