"""Phase 6: note what each name now holds, and take out the earlier rows that this replaces.

This module finds which contents follow which. `storage/revisions.py` judges their rows.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from clickstream.time.lengths import DAY
from mr.jobs.compare_logs import Compared, CompareLogs, Comparison, Cut, Relation
from storage.files import File
from storage.ledger import Content, Edition, Ledger, Piece, Replacement
from trodden.datasets.events import settled_time
from trodden.nightly.intake.ingesting import Intake
from trodden.nightly.stages.base import Night, log

_FAR = 7 * DAY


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
    readings = [_Reading(night, intake, reading) for reading in intake.ledger.readings]
    successions = [each for reading in readings for each in reading.successions()]
    for forced in (each for each in successions if each.relation is None):
        _replace_all(night, forced)
    # Several names may have held one content. It gives way to the heir that takes most of it.
    cut = set[str]()
    for result in sorted(_compare(night, intake, successions), key=lambda each: (-each.rows, each.number)):
        if cut.isdisjoint(result.cuts):
            _apply(night, successions[result.number], result)
            cut.update(file.path for file in _files(successions[result.number].old) if result.cuts)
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
        self._before: dict[str, list[str]] = {}  # what each name that arrived had held
        for arrival in (each for each in intake.accepted if each.found.reading == reading):
            seen, digest = logs.names[arrival.found.name], arrival.identity.digest
            self._before[arrival.found.name], own = seen.contents, logs.chains([digest])
            seen.contents = [*(each for each in seen.contents if each not in own), digest]

    def successions(self) -> Iterator[Succession]:
        spared = {each for each in self._restored if self._logs.contents[each].is_spared}
        for name, seen in self._logs.names.items():
            rule = self._sources[self._there[name].source].overwritten if name in self._there else "auto"
            before = self._before.get(name)
            has_changed = before is not None and (before[-1:] != seen.contents[-1:] or rule == "replace")
            if rule == "add" or not (has_changed or spared):
                continue
            held = self._logs.chains(before or ())
            for earlier in seen.contents[:-1]:
                is_due = has_changed or spared & self._logs.chains([earlier])
                if is_due and (found := self._succession(name, earlier, held, is_forced=rule == "replace")):
                    yield found
        yield from self._without_ids()

    def _succession(self, name: str, earlier: str, held: set[str], *, is_forced: bool) -> Succession | None:
        logs, history = self._logs, self._logs.names[name].contents
        heir = history[-1]
        ours, theirs = logs.chains([heir]), logs.chains([earlier])
        old = [each for each in logs.chain(earlier) if each.identity.digest not in ours]
        new = [each for each in logs.chain(heir) if each.identity.digest not in theirs]
        common = [each for each in logs.chain(heir) if each.identity.digest in theirs]
        if not (old and _files(common + new)):
            return None

        found = Succession(name, heir, old, new, common, "overwritten")
        lives_on, has_moved = earlier in self._on_disk, self._has_moved(name, new, held)
        if any(each.is_spared for each in old):
            others = logs.chains(history) - theirs - ours
            found.relation, found.further = "spared", [logs.contents[each] for each in sorted(others)]
        elif lives_on and has_moved and all(each.is_whole for each in old):
            # Rotated logs only trade names, and a link only points elsewhere.
            history.remove(earlier)
            if heir not in self._new or not new[-1].identity.may_begin(old[-1].identity):
                return None
            found.relation = "longer"
        elif is_forced:
            found.relation = None
        else:
            found.earlier = _reconsider(name, old, ours - {heir})
            if lives_on or has_moved:
                found.relation = "renamed"
            elif earlier in self._before[name][-1:] and not _has_ids(old):
                # An export in several files may divide its rows otherwise than the last one did.
                found.further = [logs.contents[each] for each in sorted(self._new - ours)]
        return found

    def _has_moved(self, name: str, new: list[Content], held: set[str]) -> bool:
        """Whether what a name now holds came from another name, or has one of its own."""
        first = next((each.identity.digest for each in new if each.span), None)
        if first is None or first in held:
            return False
        twins = (other for other in self._holders[new[-1].identity.digest] if other != name)
        pasts = (self._before.get(other, self._logs.names[other].contents) for other in twins)
        return first not in self._new or any(map(held.isdisjoint, pasts))

    def _without_ids(self) -> Iterator[Succession]:
        """Events stored before their reader gave ids would count beside the same ones delivered again."""
        read = [self._logs.contents[each] for each in sorted(self._new | self._reread)]
        if not (read := [each for each in read if _has_ids([each]) and each.edition]):
            return
        reader = min(self._editions[each.edition].reader for each in read)
        for digest in sorted(self._logs.contents.keys() - self._on_disk):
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


def _reconsider(name: str, old: list[Content], heirs: set[str]) -> Replacement | None:
    """Undo what shared rows decided before the heir grew: it may have been half an upload."""
    records = (each for content in old for each in content.replaced)
    earlier = [each for each in records if each.name == name and each.by in heirs and each.pieces]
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


def _compare(night: Night, intake: Intake, successions: list[Succession]) -> list[Compared]:
    if not successions:
        return []
    settled = settled_time(night.project, intake.listing.ledger)
    tasks = [_comparison(number, each, settled) for number, each in enumerate(successions)]
    timezone = night.project.settings.timezone
    return night.runner.run(CompareLogs, night.project.store, timezone, list(filter(None, tasks)))


def _comparison(number: int, succession: Succession, settled: range) -> Comparison | None:
    """None where their times alone show that the two have nothing to do with each other."""
    old, heir = _files(succession.old), (succession.common + succession.new)[-1]
    if not (succession.relation and old):
        return None
    common = [file for each in succession.common for file in each.body.stored]
    new = _files(succession.new) if succession.new else heir.tail.stored
    further = _overlapping([file for each in succession.further for file in _files([each])], old)
    had_wrong_clock = _is_brought_in(old, new, settled)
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


def _is_brought_in(old: list[File], new: list[File], settled: range) -> bool:
    """Whether the old rows all lie far from the store's days, and the new ones among or beside those.

    A site that resumes after a pause has old rows like that too, but its next ones lie no nearer.
    """
    near = range(settled.start - _FAR, settled.stop + _FAR)
    is_far = bool(settled) and all(file.first not in near for file in old)
    return is_far and any(file.first in near for file in new)


def _replace_all(night: Night, succession: Succession) -> None:
    lost = 0
    for content in (each for each in succession.old if not each.shadowed_by):
        lost += (rows := content.body.kept + content.tail.kept * (content is succession.old[-1]))
        _set_aside(night, succession, content, rows)
        content.give_way_to(succession.heir)
    _warn_of_correction(succession, lost)


def _apply(night: Night, succession: Succession, result: Compared) -> None:
    old, cuts = succession.old, result.cuts
    for content in succession.new if result.is_copy else ():
        content.give_way_to(old[-1].identity.digest)
    _warn_of_correction(succession, sum(cut.lost for cut in cuts.values()))
    if result.doubtful:
        log.warning(
            "%s lacks %s rows that it had, and they still count. If they were taken out on purpose, "
            'touch the file and run once with overwritten = "replace" on its source',
            succession.name,
            f"{result.doubtful:,}",
        )
    if not result.rows:
        return

    is_total = not _left(_files(old), cuts)
    for content in (each for each in old if not each.shadowed_by):
        own = [cuts[file.path] for file in _files([content]) if file.path in cuts]
        # An unfinished line would count again once the content that finished it has given way.
        is_unfinished = content is not old[-1] and content.tail.read
        if own or is_unfinished or (is_total and content.body.read + content.tail.read):
            _set_aside(night, succession, content, sum(cut.lost for cut in own))
            content.body = _remainder(content.body, cuts)
            content.tail = Piece() if is_unfinished else _remainder(content.tail, cuts)
            if not _files([content]):
                content.give_way_to(succession.heir)


def _set_aside(night: Night, succession: Succession, content: Content, lost: int) -> None:
    time, pieces = succession.earlier.time if succession.earlier else night.now, (content.body, content.tail)
    content.replaced.append(
        Replacement(succession.name, succession.heir, time, lost, pieces, content.timezone)
    )


def _left(files: list[File], cuts: dict[str, Cut]) -> list[File]:
    return [each for file in files if (each := cuts.get(file.path, Cut(file)).remains)]


def _remainder(piece: Piece, cuts: dict[str, Cut]) -> Piece:
    rest = replace(piece)
    rest.unexpire()  # the next stage expires what is left of them
    own = [cuts[file.path] for file in rest.events + rest.rejects if file.path in cuts]
    rest.events, rest.rejects = _left(rest.events, cuts), _left(rest.rejects, cuts)
    rest.kept -= sum(cut.rows for cut in own)
    rest.rejected = dict(Counter(rest.rejected) - sum((Counter(cut.rejected) for cut in own), Counter[str]()))
    return rest


def _warn_of_correction(succession: Succession, lost: int) -> None:
    if lost and not (succession.earlier and succession.earlier.lost):
        log.warning(
            "%(name)s is taken as a correction: it replaces %(rows)s earlier rows. "
            "If it is none, `trodden restore %(name)s` brings them back",
            {"name": succession.name, "rows": f"{lost:,}"},
        )


def _warn_of_replaced_copies(intake: Intake) -> None:
    for arrival in intake.accepted:
        logs = intake.ledger.readings[arrival.found.reading]
        records = (each for content in logs.held_by(arrival.found.name) for each in content.replaced)
        if correction := next((each for each in records if each.lost), None):
            log.warning(
                "%(name)s has rows that a correction of %(other)s replaced, and they do not count: "
                "`trodden restore %(name)s` brings them back",
                {"name": arrival.found.name, "other": correction.name},
            )
