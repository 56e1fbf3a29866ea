"""Stage: find the sign-ins of new days, and link devices to accounts."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import compress
from typing import TYPE_CHECKING

import pyarrow as pa
from msgspec.structs import replace

from clickstream.identity.placeholders import are_never_accounts
from clickstream.identity.sign_ins import most_devices_first
from clickstream.time.calendar import day_name, day_number, first_recent_day
from mr.inputs.events import event_tasks
from mr.runtime.bundles import bundles
from storage.files import File, fingerprint
from storage.people import Links, part_count
from storage.snapshot import Snapshot
from trodden.datasets.base import ALL, Partition
from trodden.datasets.days import Days
from trodden.datasets.events import event_index, events_fingerprint
from trodden.datasets.people import DEVICES, LINKS, MERGED_SIGN_INS, PROFILE_LINKS, SIGN_INS, LinkFacts
from trodden.nightly.stages.base import Night, log
from trodden.project import Project

if TYPE_CHECKING:  # the job is imported only when it runs, since mrjob is slow to load
    from mr.jobs.link_devices import LinkedDevices, LinkResult

_Days = Mapping[str, Partition[None]]
_DatedFiles = list[tuple[int, File]]


def stale(project: Project, snapshot: Snapshot) -> str | None:
    stored = LINKS.of(snapshot).get(ALL)
    if not project.settings.has_accounts:
        return "drop the sign-ins" if stored else None
    plan = _LinkPlan(project, snapshot)
    if stored and stored.fingerprint == plan.fingerprint:
        return None
    return plan.days.describe() or "link devices and accounts"


def build(night: Night, snapshot: Snapshot) -> Snapshot:
    from mr.jobs.link_devices import CountedAccounts, CountedDevices, LinkedDevices

    settings = night.project.settings
    if not settings.has_accounts:
        return snapshot.without([each.name for each in (SIGN_INS, MERGED_SIGN_INS, DEVICES, LINKS)])
    plan, before = _LinkPlan(night.project, snapshot), LINKS.links(snapshot)
    todo, ignored = plan.days.stale, before.placeholders if before else ()
    sign_ins = plan.days.kept
    devices = {name: DEVICES.of(snapshot)[name] for name in sign_ins}
    results = _run(night, plan, ignored, plan.files(sign_ins), _files(devices), todo, plan.to_merge)
    linked = [each for each in results if isinstance(each, LinkedDevices)]
    counted = [each for each in results if isinstance(each, CountedDevices)]
    accounts = [each for each in results if isinstance(each, CountedAccounts)]
    for day in todo:
        for stored, parts in ((sign_ins, linked), (devices, counted)):
            files = tuple(each.new_days[day] for each in parts if day in each.new_days)
            stored[day_name(day)] = Partition(plan.days.wanted[day], files)
    snapshot = DEVICES.put(SIGN_INS.put(snapshot, sign_ins), devices)
    snapshot = MERGED_SIGN_INS.put(snapshot, plan.merged(each.merged for each in linked))

    placeholders = most_devices_first(each for part in accounts for each in part.placeholders)
    if (found := {each.account for each in placeholders}) != set(ignored):
        linked = _relink(night, snapshot, found, sign_ins)
    digests = (sum(parts) % 2**64 for parts in zip(*(each.digests for each in linked), strict=True))
    month = [day_name(day) for day in plan.month]
    facts = LinkFacts(
        lookback=settings.identity.reach,
        timeout=settings.sessions.longest_gap,
        placeholders=placeholders,
        digests={day_name(day): f"{each:016x}" for day, each in zip(plan.index.days, digests, strict=True)},
        accounts=sum(each.accounts for each in accounts),
        linked_devices=sum(each.linked_devices for each in linked),
        shared_devices=sum(each.shared_devices for each in linked),
        month=month,
        devices=sum(each.devices for each in counted),
        device_days=sum(file.rows for name in month for file in devices[name].files),
    )
    _warn_of_new_placeholders(night, facts)
    return LINKS.put(snapshot, {ALL: Partition(plan.fingerprint, _link_files(linked), facts)})


def links_from(night: Night, snapshot: Snapshot, days: Collection[int]) -> Links:
    """The links that the sign-ins of these days alone would give. The placeholders stay those of all days."""
    links, stored = PROFILE_LINKS.links(snapshot), SIGN_INS.of(snapshot)
    assert links
    sign_ins = {name: each for name, each in stored.items() if day_number(name) in days}
    if len(sign_ins) == len(stored):
        return links
    linked = _relink(night, snapshot, links.placeholders, sign_ins)
    return replace(links, files=_link_files(linked))


def _relink(
    night: Night, snapshot: Snapshot, ignored: Collection[str], sign_ins: _Days
) -> list["LinkedDevices"]:
    from mr.jobs.link_devices import LinkedDevices

    plan = _LinkPlan(night.project, snapshot)
    results = _run(night, plan, ignored, plan.files(sign_ins), [])
    return [each for each in results if isinstance(each, LinkedDevices)]


def _run(
    night: Night,
    plan: "_LinkPlan",
    ignored: Collection[str],
    sign_ins: _DatedFiles,
    devices: _DatedFiles,
    new_days: Sequence[int] = (),
    to_merge: Sequence[int] = (),
) -> list["LinkResult"]:
    from mr.jobs.link_devices import KINDS, LinkDevices, LinkSpec, LinkTask, StoredSignIns

    settings, events = night.project.settings, plan.index.on(new_days)
    stored = sign_ins, [each for each in devices if each[0] in plan.month]
    # Any new event may be a sign-in, on a new device.
    rows = sum(each.file.rows for each in events) + max(sum(map(_rows, files)) for files in stored)
    spec = LinkSpec(
        settings=settings.identity,
        timeout=settings.sessions.longest_gap,
        timezone=settings.timezone,
        days=plan.index.days,
        new_days=frozenset(new_days),
        month=frozenset(plan.month),
        ignored=tuple(ignored),
        parts=part_count(rows),
        to_merge=frozenset(to_merge),
    )
    tasks: list[LinkTask] = [*event_tasks(events), []]
    tasks += (StoredSignIns(sign_ins=files) for files in bundles(stored[0], _rows))
    tasks += (StoredSignIns(devices=files) for files in bundles(stored[1], _rows))
    reducers = min(spec.parts * len(KINDS), night.runner.workers)
    return night.runner.run(LinkDevices, night.project.store, spec, tasks, reducers)


def _files(days: _Days) -> _DatedFiles:
    return [(day_number(name), file) for name, each in days.items() for file in each.files]


def _rows(dated: tuple[int, File]) -> int:
    return dated[1].rows


def _link_files(parts: list["LinkedDevices"]) -> tuple[File, ...]:
    return tuple(sorted((each.links for each in parts), key=lambda file: file.shard))


class _LinkPlan:
    def __init__(self, project: Project, snapshot: Snapshot) -> None:
        settings = project.settings
        self.index = index = event_index(project, snapshot, with_users=True)
        shape = (settings.timezone, SIGN_INS.version, DEVICES.version)
        wanted = {day: events_fingerprint(index.on([day]), shape) for day in index.days}
        self.days = Days(SIGN_INS.of(snapshot), wanted)
        first, last = min(wanted, default=0), max(wanted, default=0)
        self.month = [day for day in wanted if day > last - settings.profiles.month]
        rules = settings.identity, settings.sessions.timeout, LINKS.version, MERGED_SIGN_INS.version
        self.fingerprint = fingerprint(list(wanted.items()), self.month, rules)
        # Whole weeks are merged, so that the days which expire also change them only once a week.
        self._old = [day for day in wanted if first <= day // 7 * 7 < first_recent_day(last)]
        self._merged = MERGED_SIGN_INS.of(snapshot).get(ALL)

    @property
    def to_merge(self) -> list[int]:
        """The old days, unless they are stored together already."""
        return [] if self._merged and self._merged.fingerprint == self._mark(self._old) else self._old

    def merged(self, written: Iterable[File | None]) -> dict[str, Partition[tuple[int, int]]]:
        if not self._old:
            return {}
        files = self._merged.files if self._merged and not self.to_merge else tuple(filter(None, written))
        return {ALL: Partition(self._mark(self._old), files, (self._old[0], self._old[-1]))}

    def files(self, stored: _Days) -> _DatedFiles:
        """The files of these days' sign-ins. The merged ones serve if all their days are here, unchanged."""
        if self._merged:
            first, last = self._merged.facts
            days = [day for day in self._old if first <= day <= last]
            if self._merged.fingerprint == self._mark(days) and all(day_name(day) in stored for day in days):
                others = [each for each in _files(stored) if not first <= each[0] <= last]
                return [*((first, file) for file in self._merged.files), *others]
        return _files(stored)

    def _mark(self, days: list[int]) -> str:
        return fingerprint([(day, self.days.wanted[day]) for day in days], MERGED_SIGN_INS.version)


def _warn_of_new_placeholders(night: Night, facts: LinkFacts) -> None:
    before, settings = LINKS.facts_of(night.before), night.project.settings.identity
    known = {*settings.placeholders, *(each.account for each in (before.placeholders if before else ()))}
    are_usual = are_never_accounts(pa.array([each.account for each in facts.placeholders], pa.string()))
    if new := [each for each in compress(facts.placeholders, ~are_usual) if each.account not in known]:
        log.warning(
            "the account %r%s is on %s devices, so it links nobody. "
            "If it is real, raise `identity.max_devices`",
            new[0].account,
            f" (like {len(new) - 1:,} more)" if len(new) > 1 else "",
            f"{new[0].devices:,}",
        )
