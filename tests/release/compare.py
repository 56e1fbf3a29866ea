"""How today's answers may differ from the first release's.

Fields may be added, and every count stays. Incidents, features, scores and reasons may improve, so of
those only the types are held, except that what the store holds is answered as it is until a run remakes it.
"""

import math

# Their keys are data, so a new key is a changed answer.
_MAPS = {"counts", "categories", "values", "meta", "spend"}
_MODEL = (
    *("message", "messages", "auc", "auc_low", "auc_high", "lift", "entered", "left", "model_size"),
    *("expected_conversions", "drivers", "lift_curve", "calibration"),
    # These describe a model's examples, whose target days the first release counted back from the newest.
    *("converters", "reachable", "sort_auc", "sort_lift"),
)
# By the kind of rows. The first are worked out when asked for, and the second by a run.
_MAY_IMPROVE = {
    "anomalies": {"sentence"},
    "decompose": {"trend", "daily", "weekly", "rest"},
    "segment": {"reasons"},
}
_MAY_IMPROVE_IN_A_RUN = {
    "anomalies": {"start", "end", "observed", "expected", "excess", "score", "related"},
    "campaigns": set(_MODEL),
    "segment": {"user", "score"},
    "export": {"user", "score"},
    "status": {"committed", "count", "note", *_MODEL},
}


def differences(released, today, *, after_a_run):
    """A line for each thing that has changed and may not."""
    for question, rows in released.items():
        kind = question.split()[0]
        free = _MAY_IMPROVE.get(kind, set())
        ours = today[question]
        if kind == "features":
            rows = [row | {"features": _own_features(row["features"])} for row in rows]
        if kind == "anomalies":
            # `[[known]]` mutes by id, so an incident keeps it. A run may find more.
            ids = {row["id"] for row in rows}
            rows = _by("id", rows)
            ours = _by("id", (row for row in ours if row["id"] in ids or not after_a_run))
        if after_a_run:
            free = free | _MAY_IMPROVE_IN_A_RUN.get(kind, set())
            if "--all" in question:  # the same users, in any order
                rows, ours, free = _by("user", rows), _by("user", ours), free - {"user"}
            if "/entered/" in question or "/left/" in question:
                rows, ours = rows[: len(ours)], ours[: len(rows)]
        yield from _differences(question, rows, ours, free)


def _by(name, rows):
    return sorted(rows, key=lambda row: row[name])


def _own_features(features):
    """Those of the shop's module."""
    return {name: amounts for name, amounts in features.items() if name == "spend"}


def _differences(place, old, new, free, is_map=False):
    if type(old) is not type(new):
        yield f"{place}: {old!r} became {new!r}"
    elif isinstance(old, dict):
        if (names := list(new if is_map else filter(old.__contains__, new))) != list(old):
            yield f"{place}: the fields {list(old)} became {names}"
        for name in filter(new.__contains__, old):
            if name in free:
                yield from _type_changes(f"{place}.{name}", old[name], new[name])
            else:
                yield from _differences(
                    f"{place}.{name}", old[name], new[name], free, is_map or name in _MAPS
                )
    elif isinstance(old, list):
        if len(old) != len(new):
            yield f"{place}: {len(old)} rows became {len(new)}"
        else:
            for number, pair in enumerate(zip(old, new, strict=True)):
                yield from _differences(f"{place}[{number}]", *pair, free)
    elif old != new and not (isinstance(old, float) and math.isclose(old, new, rel_tol=1e-6, abs_tol=1e-9)):
        yield f"{place}: {old!r} became {new!r}"


def _type_changes(place, old, new):
    # Ids such as "1.77" read as numbers from CSV. The surface holds the exact types.
    if old is not None and not (place.endswith(".user") or isinstance(new, type(old))):
        yield f"{place}: {old!r} became {new!r}, of another type"
