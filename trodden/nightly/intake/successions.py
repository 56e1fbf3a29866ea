"""Which contents follow which under one name, as far as the ledger shows without a row being read."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from mr.jobs.compare_logs import Relation
from storage.files import File
from storage.ledger import Content, Edition, Name, Piece, Replacement
from trodden.nightly.intake.ingesting import Intake
from trodden.nightly.stages.base import Night


@dataclass
class Succession:
    """Two contents of one name, as chains without the beginning that they have in common."""

    name: str
    seen: Name
    heir: str  # the digest of what the name now holds
    old: list[Content]
    new: list[Content]  # empty where the heir is only the start of the old
    common: list[Content]
    relation: Relation | None  # None where the source says that the old is replaced
    further: list[Content] = field(default_factory=list)  # others that may have taken over old rows
    earlier: Replacement | None = None  # what was decided before the heir grew


def note_successions(night: Night, intake: Intake) -> list[Succession]:
    """Enter in the ledger what each name now holds, and return the earlier contents that are to be judged."""
    readings = [_Reading(night, intake, reading) for reading in intake.ledger.readings]
    return [each for reading in readings for each in (*reading.under_one_name(), *reading.without_ids())]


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
            name = arrival.found.name
            self._before[name] = logs.names[name].contents
            logs.note(name, arrival.identity.digest)

    def under_one_name(self) -> Iterator[Succession]:
        spared = {each for each in self._restored if self._logs.contents[each].is_spared}
        for name, seen in self._logs.names.items():
            rule = self._sources[self._there[name].source].overwritten if name in self._there else "auto"
            before = self._before.get(name)
            has_changed = before is not None and before[-1:] != seen.contents[-1:]
            # A file that was only touched settles what was in doubt, and leaves the name's other days.
            settled = seen.doubted if before is not None and rule == "replace" else []
            if rule == "add" or not (has_changed or settled or spared):
                continue
            held = self._logs.chains(before or ())
            for earlier in seen.contents[:-1]:
                is_due = has_changed or earlier in settled or spared & self._logs.chains([earlier])
                if is_due and (found := self._succession(name, earlier, held, is_forced=rule == "replace")):
                    yield found

    def _succession(self, name: str, earlier: str, held: set[str], *, is_forced: bool) -> Succession | None:
        logs, history = self._logs, self._logs.names[name].contents
        heir = history[-1]
        ours, theirs = logs.chains([heir]), logs.chains([earlier])
        old = [each for each in logs.chain(earlier) if each.identity.digest not in ours]
        new = [each for each in logs.chain(heir) if each.identity.digest not in theirs]
        common = [each for each in logs.chain(heir) if each.identity.digest in theirs]
        if not (old and files_of(common + new)):
            return None

        found = Succession(name, logs.names[name], heir, old, new, common, "overwritten")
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

    def without_ids(self) -> Iterator[Succession]:
        """Events stored before their reader gave ids would count beside the same ones delivered again."""
        read = [self._logs.contents[each] for each in sorted(self._new | self._reread)]
        if not (read := [each for each in read if _has_ids([each]) and each.edition]):
            return
        reader = min(self._editions[each.edition].reader for each in read)
        for digest in sorted(self._logs.contents.keys() - self._on_disk):
            old = self._logs.contents[digest]
            if self._editions.get(old.edition, Edition()).reader >= reader or _has_ids([old]):
                continue
            if heirs := [each for each in read if overlapping(files_of([each]), files_of([old]))]:
                yield Succession(old.name, Name(), heirs[0].identity.digest, [old], heirs, [], "without ids")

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


def files_of(chain: list[Content]) -> list[File]:
    """The events of a chain. An unfinished line has been read again wherever it goes on."""
    pieces = [*(each.body for each in chain), *(each.tail for each in chain[-1:])]
    return [file for piece in pieces for file in piece.stored]


def _has_ids(chain: list[Content]) -> bool:
    return any(file.ids for file in files_of(chain))


def overlapping(files: list[File], others: list[File]) -> list[File]:
    return [
        file for file in files if any(file.first <= each.last and each.first <= file.last for each in others)
    ]
