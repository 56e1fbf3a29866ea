"""Phase 6: take out the earlier rows that tonight's contents replace.

`successions.py` finds which contents follow which, and `storage/revisions.py` judges their rows.
"""

from collections import Counter

from msgspec.structs import replace

from clickstream.time.lengths import DAY
from mr.jobs.compare_logs import Compared, CompareLogs, Comparison, Cut
from storage.files import File
from storage.ledger import Content, Ledger, Piece, Replacement
from trodden.datasets.events import settled_time
from trodden.nightly.intake.ingesting import Intake
from trodden.nightly.intake.successions import Succession, files_of, note_successions, overlapping
from trodden.nightly.stages.base import Night, log

_FAR = 7 * DAY


def replace_earlier(night: Night, intake: Intake) -> Ledger:
    successions = note_successions(night, intake)
    for forced in (each for each in successions if each.relation is None):
        _replace_all(night, forced)
    # Several names may have held one content. It gives way to the heir that takes most of it.
    cut = set[str]()
    for result in sorted(_compare(night, intake, successions), key=lambda each: (-each.rows, each.number)):
        succession = successions[result.number]
        if cut.isdisjoint(result.cuts):
            _apply(night, succession, result)
            cut.update(file.path for file in files_of(succession.old) if result.cuts)
    _warn_of_replaced_copies(intake)
    return intake.ledger


def _compare(night: Night, intake: Intake, successions: list[Succession]) -> list[Compared]:
    if not successions:
        return []
    settled = settled_time(night.project, intake.listing.ledger)
    tasks = [_comparison(number, each, settled) for number, each in enumerate(successions)]
    timezone = night.project.settings.timezone
    return night.runner.run(CompareLogs, night.project.store, timezone, list(filter(None, tasks)))


def _comparison(number: int, succession: Succession, settled: range) -> Comparison | None:
    """None where their times alone show that the two have nothing to do with each other."""
    old, heir = files_of(succession.old), (succession.common + succession.new)[-1]
    if not (succession.relation and old):
        return None
    common = [file for each in succession.common for file in each.body.stored]
    new = files_of(succession.new) if succession.new else heir.tail.stored
    further = overlapping([file for each in succession.further for file in files_of([each])], old)
    had_wrong_clock = _is_brought_in(old, new, settled)
    if not (common or further or had_wrong_clock or overlapping(new, old)):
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
    lost, succession.seen.doubted = 0, []
    for content in (each for each in succession.old if not each.shadowed_by):
        rows = content.body.kept + (content.tail.kept if content is succession.old[-1] else 0)
        lost += rows
        _set_aside(night, succession, content, rows)
        content.give_way_to(succession.heir)
    _warn_of_correction(succession, lost)


def _apply(night: Night, succession: Succession, result: Compared) -> None:
    if result.is_copy:
        for content in succession.new:
            content.give_way_to(succession.old[-1].identity.digest)
    _warn_of_correction(succession, sum(cut.lost for cut in result.cuts.values()))
    if result.doubtful:
        succession.seen.doubted = [*succession.seen.doubted, succession.old[-1].identity.digest]
        log.warning(
            "%s lacks %s rows that it had, and they still count. If they were taken out on purpose, "
            'touch the file and run once with overwritten = "replace" on its source',
            succession.name,
            f"{result.doubtful:,}",
        )
    if result.rows:
        _take_out(night, succession, result.cuts)


def _take_out(night: Night, succession: Succession, cuts: dict[str, Cut]) -> None:
    old = succession.old
    is_total = not _left(files_of(old), cuts)
    for content in (each for each in old if not each.shadowed_by):
        own = [cuts[file.path] for file in files_of([content]) if file.path in cuts]
        # An unfinished line would count again once the content that finished it has given way.
        is_unfinished = content is not old[-1] and content.tail.read
        if own or is_unfinished or (is_total and content.body.read + content.tail.read):
            _set_aside(night, succession, content, sum(cut.lost for cut in own))
            content.body = _remainder(content.body, cuts)
            content.tail = Piece() if is_unfinished else _remainder(content.tail, cuts)
            if not files_of([content]):
                content.give_way_to(succession.heir)


def _set_aside(night: Night, succession: Succession, content: Content, lost: int) -> None:
    time = succession.earlier.time if succession.earlier else night.now
    pieces = content.body, content.tail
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
