"""Phase 6: note what each name now holds, and take out the earlier rows that this replaces.

This module finds which contents follow which. `storage/revisions.py` judges their rows.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from mr.jobs.compare_logs import Compared, CompareLogs, Comparison, Cut, Relation
from storage.files import File
from storage.ledger import Content, Edition, Ledger, Piece, Replacement
from trodden.datasets.events import strays_of
from trodden.nightly.intake.ingesting import Intake
from trodden.nightly.stages.base import Night, log


@dataclass
class Succession:
    """Two contents of one name, as chains without the beginning that they have in common."""

    name: str
    heir: str
    old: list[Content]
    new: list[Content]
    common: list[Content]
    relation: Relation | None  # None where the source says that the old is replaced
    further: list[Content] = field(default_factory=list)
    earlier: Replacement | None = None  # what was decided before the heir grew


def replace_earlier(night: Night, intake: Intake) -> Ledger:
    successions = [
        each for reading in intake.ledger.readings for each in _Reading(night, intake, reading).successions()
    ]
    suspects = strays_of(night.project, intake.listing.ledger)
    far_days = {*suspects.days, *suspects.unproven}
    tasks = [
        task
        for number, each in enumerate(successions)
        if (task := _comparison(night, number, each, far_days))
    ]
    timezone = night.project.settings.timezone
    results = {
        each.number: each for each in night.runner.run(CompareLogs, night.project.store, timezone, tasks)
    }
    for number, each in enumerate(successions):
        if result := results.get(number) if each.relation else _all_of(number, each):
            _apply(night, each, result)
    _warn_of_replaced_copies(intake)
    return intake.ledger


class _Reading:
    """Tonight's changes among the logs that are read in one way."""

    def __init__(self, night: Night, intake: Intake, reading: str) -> None:
        self._logs = logs = intake.ledger.readings[reading]
        self._sources, self._editions = night.project.settings.source, intake.ledger.editions
        self._there = {name: found for (own, name), found in intake.listing.files.items() if own == reading}
        self._new, self._restored, self._reread = (
            {digest for own, digest in keys if own == reading}
            for keys in (intake.new, intake.restored, intake.reread)
        )
        self._taken: set[str] = set()  # a content gives way to one heir a night
        self._before: dict[str, list[str]] = {}  # what each name that arrived had held
        for arrival in intake.accepted:
            if arrival.found.reading == reading:
                seen, own = logs.names[arrival.found.name], logs.chains([arrival.identity.digest])
                self._before[arrival.found.name] = seen.contents
                seen.contents = [
                    *(each for each in seen.contents if each not in own),
                    arrival.identity.digest,
                ]

    def successions(self) -> Iterator[Succession]:
        for name, seen in self._logs.names.items():
            rule = self._sources[self._there[name].source].overwritten if name in self._there else "auto"
            has_changed = name in self._before and (
                self._before[name][-1:] != seen.contents[-1:] or rule == "replace"
            )
            for earlier in seen.contents[:-1] if rule != "add" else ():
                chain = self._logs.chain(earlier)
                is_back = any(each.is_spared and each.identity.digest in self._restored for each in chain)
                if (has_changed or is_back) and (
                    found := self._succession(name, earlier, is_forced=rule == "replace")
                ):
                    yield found
        yield from self._without_ids()

    def _succession(self, name: str, earlier: str, *, is_forced: bool) -> Succession | None:
        logs = self._logs
        heir = logs.names[name].contents[-1]
        ours, theirs = logs.chains([heir]), logs.chains([earlier])
        old = [each for each in logs.chain(earlier) if each.identity.digest not in ours | self._taken]
        new = [each for each in logs.chain(heir) if each.identity.digest not in theirs]
        common = [each for each in logs.chain(heir) if each.identity.digest in theirs]
        if not (old and _files(common + new)):
            return None

        lives_on, has_moved = earlier in self._on_disk, self._has_moved(name, new)
        found = Succession(
            name, heir, old, new, common, "renamed" if lives_on or has_moved else "overwritten"
        )
        if any(each.is_spared for each in old):
            others = logs.chains(logs.names[name].contents) - theirs - ours
            found.relation, found.further = "spared", [logs.contents[each] for each in sorted(others)]
        elif lives_on and has_moved and all(each.is_whole for each in old):
            # Rotated logs only trade names, and a link only points elsewhere.
            logs.names[name].contents.remove(earlier)
            if heir not in self._new or not new[-1].identity.may_begin(old[-1].identity):
                return None
            found.relation = "longer"
        elif is_forced:
            found.relation = None
        else:
            found.earlier = _reconsider(old, ours)
            if found.relation == "overwritten" and earlier in self._before[name][-1:] and not _has_ids(old):
                found.further = [logs.contents[each] for each in sorted(self._new - ours)]
        if all(each.shadowed_by for each in old):
            return None
        self._taken.update(each.identity.digest for each in old)
        return found

    def _has_moved(self, name: str, new: list[Content]) -> bool:
        """Whether what a name now holds came from another name, or has one of its own."""
        held = self._logs.chains(self._before.get(name, ()))
        first = next((each.identity.digest for each in new if each.span), None)
        if first is None or first in held:
            return False
        twins = (other for other in self._holders[new[-1].identity.digest] if other != name)
        return first not in self._new or any(
            not held & {*self._before.get(other, self._logs.names[other].contents)} for other in twins
        )

    def _without_ids(self) -> Iterator[Succession]:
        """Events stored before their reader gave ids would count beside the same ones delivered again."""
        read = [self._logs.contents[each] for each in sorted(self._new | self._reread)]
        if not (read := [each for each in read if _has_ids([each]) and each.edition]):
            return
        reader = min(self._editions[each.edition].reader for each in read)
        for digest in sorted(self._logs.contents.keys() - self._on_disk - self._taken):
            old = self._logs.contents[digest]
            if self._editions.get(old.edition, Edition()).reader >= reader or _has_ids([old]):
                continue
            if heirs := [each for each in read if _overlapping(_files([each]), _files([old]))]:
                yield Succession(old.name, heirs[0].identity.digest, [old], heirs, [], "without ids")

    @cached_property
    def _holders(self) -> defaultdict[str, list[str]]:
        """The files that are there, by their content."""
        holders = defaultdict(list)
        for name in self._there:
            for digest in self._logs.names[name].contents[-1:]:
                holders[digest].append(name)
        return holders

    @cached_property
    def _on_disk(self) -> set[str]:
        return self._logs.chains(self._holders)


def _reconsider(old: list[Content], heirs: set[str]) -> Replacement | None:
    """Undo what shared rows decided before the heir grew: it may have been half an upload."""
    earlier = [each for content in old for each in content.replaced if each.by in heirs and each.pieces]
    if all(each.lost == Piece.sum(each.pieces or ()).kept for each in earlier):
        return None
    for content in old:
        content.undo(heirs)
    return max(earlier, key=lambda each: each.lost)


def _files(chain: list[Content]) -> list[File]:
    """The events of a chain. An unfinished line has been read again wherever it goes on."""
    pieces = [*(each.body for each in chain), *(each.tail for each in chain[-1:])]
    return [file for piece in pieces for file in piece.stored]


def _has_ids(chain: list[Content]) -> bool:
    return any(file.ids for file in _files(chain))


def _overlapping(files: list[File], others: list[File]) -> list[File]:
    return [
        file for file in files if any(file.first <= each.last and each.first <= file.last for each in others)
    ]


def _comparison(night: Night, number: int, succession: Succession, far_days: set[int]) -> Comparison | None:
    """None where their times alone show that the two have nothing to do with each other."""
    old, heir = _files(succession.old), (succession.common + succession.new)[-1]
    if not (succession.relation and old):
        return None
    common = [file for each in succession.common for file in each.body.stored]
    new = _files(succession.new) if succession.new else heir.tail.stored
    further = _overlapping([file for each in succession.further for file in _files([each])], old)
    had_wrong_clock = {night.project.calendar.day(file.first) for file in old} <= far_days
    if not (common or further or had_wrong_clock or _overlapping(new, old)):
        return None
    return Comparison(
        number,
        succession.relation,
        old,
        new,
        common,
        further,
        rejects=[file for each in succession.old for file in each.body.rejects],
        last_line=(heir.identity.lines or 0) + 1 if heir.tail.read else None,
        had_wrong_clock=had_wrong_clock,
    )


def _all_of(number: int, succession: Succession) -> Compared:
    """Every old row goes. A piece's rows are all set down to its first file."""
    cuts = {file.path: Cut(None) for file in _files(succession.old)}
    for piece in (*(each.body for each in succession.old), succession.old[-1].tail):
        if piece.events:
            cuts[piece.events[0].path] = Cut(None, piece.kept, piece.kept)
    return Compared(number, cuts=cuts)


def _apply(night: Night, succession: Succession, result: Compared) -> None:
    name, old = succession.name, succession.old
    if result.is_copy:
        for content in succession.new:
            content.give_way_to(old[-1].identity.digest)
    lost = sum(cut.lost for cut in result.cuts.values())
    if lost and not (succession.earlier and succession.earlier.lost):
        log.warning(
            "%s is taken as a correction: it replaces %s earlier rows. If it is none: trodden restore %s",
            *(name, f"{lost:,}", name),
        )
    if result.doubtful:
        log.warning(
            "%s lacks %s rows that it had, and they still count. If they were taken out on purpose, "
            'touch the file and run once with overwritten = "replace" on its source',
            *(name, f"{result.doubtful:,}"),
        )
    if not any(file.path in result.cuts for file in _files(old)):
        return
    is_total = all(file.path in result.cuts and not result.cuts[file.path].remains for file in _files(old))
    time = succession.earlier.time if succession.earlier else night.now
    for content in old:
        cuts = [result.cuts[file.path] for file in _files([content]) if file.path in result.cuts]
        has_unfinished_line = content is not old[-1] and content.tail.read
        if content.shadowed_by or not (
            cuts or has_unfinished_line or (is_total and content.body.read + content.tail.read)
        ):
            continue
        pieces = (content.body, content.tail)
        lost = sum(cut.lost for cut in cuts)
        content.replaced.append(Replacement(name, succession.heir, time, lost, pieces, content.timezone))
        content.body = _remainder(content.body, result.cuts)
        content.tail = _remainder(content.tail, result.cuts) if content is old[-1] else Piece()
        if not _files([content]):
            content.give_way_to(succession.heir)


def _remainder(piece: Piece, cuts: dict[str, Cut]) -> Piece:
    def left(files: list[File]) -> list[File]:
        return [each for file in files if (each := cuts.get(file.path, Cut(file)).remains)]

    rest = replace(piece)
    rest.unexpire()  # the next stage expires what is left of them
    own = [cuts[file.path] for file in rest.events + rest.rejects if file.path in cuts]
    rest.events, rest.rejects = left(rest.events), left(rest.rejects)
    rest.kept -= sum(cut.rows for cut in own)
    rest.rejected = dict(Counter(rest.rejected) - sum((Counter(cut.rejected) for cut in own), Counter[str]()))
    return rest


def _warn_of_replaced_copies(intake: Intake) -> None:
    for arrival in intake.accepted:
        logs = intake.ledger.readings[arrival.found.reading]
        replaced = [
            each for content in logs.held_by(arrival.found.name) for each in content.replaced if each.lost
        ]
        if replaced:
            log.warning(
                "%s has rows that a correction of %s replaced, and they do not count: `trodden restore %s` "
                "brings them back",
                *(arrival.found.name, replaced[0].name, arrival.found.name),
            )
