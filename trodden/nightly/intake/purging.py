"""Taking forgotten users and expired events out of the stored events."""

from collections import Counter

from mr.jobs.purge_events import PurgeEvents, PurgeSpec
from mr.runtime.bundles import bundles
from storage.ledger import Ledger
from trodden.nightly.stages.base import Night


def purged(night: Night, ledger: Ledger, spec: PurgeSpec) -> Ledger:
    ledger = ledger.copy()
    files = [
        file
        for piece in ledger.pieces()
        for file in piece.events
        if spec.forgotten.hashes or (spec.horizon is not None and file.first < spec.horizon)
    ]
    results = night.runner.run(PurgeEvents, night.project.store, spec, bundles(files, lambda file: file.rows))
    by_path = {result.path: result for result in results}
    for piece in ledger.pieces():
        changed = [by_path[file.path] for file in piece.events if file.path in by_path]
        dropped = sum((Counter(result.dropped) for result in changed), Counter[str]())
        piece.events = [file for file in piece.events if file.path not in by_path]
        piece.events += [result.remains for result in changed if result.remains]
        piece.kept -= dropped.total()
        piece.filtered = dict(Counter(piece.filtered) + dropped)
    return ledger
