"""One cause is one incident: whether a change is only the effect of another."""

import numpy as np

from dect.grid import ratio
from dect.incidents.counting import PAGE
from dect.incidents.impact.case import Case
from dect.incidents.incident import Cost
from dect.incidents.shape import overlap, slack

_PREDICTED = 0.4  # of an effect, which its cause must account for; both are measured with noise
_CONCENTRATED = 0.7  # of a weak effect, whose own bounds are then only blurred
_FAINT = 0.5  # of its strength there: the most that it may have in the rest of its time
_COLLAPSED = 0.6  # of the usual: a fall that no crowd excuses
_UNMOVED = 0.15  # in the logarithm of a page's or a slice's traffic: the crowd did not go there
_LIKELY = 0.2  # of a page's sessions convert: a cart's do, and no landing page's
_MEASURES = ("traffic", "path", "reach", "repeats", "flood", "value")


def precedence(case: Case) -> tuple[float, bool, float, int]:
    """The key that sorts causes before their effects, and of one kind the larger first."""
    measure = case.question.measure
    rank = 0.5 if measure == "flood" and case.few_users else _MEASURES.index(measure)
    size = abs(case.incident.excess) if measure in ("traffic", "path") else abs(case.surplus.sum())
    return rank, measure == "traffic" and bool(case.finding.seen_in), -size, case.columns.start


def explains(cause: Case, effect: Case, costs: tuple[Cost, Cost] | None) -> bool:
    """`cause` has precedence. `costs` are those of the two, if there is a goal."""
    measure = effect.question.measure
    if cause.question.measure in ("path", "reach") and measure == "reach" and _predicts(cause, effect):
        return True
    if not _coincide(cause, effect):
        return False
    if cause.question.measure == "traffic":
        is_loss = costs is not None and costs[1].conversions.high < 0
        return not (_stands_alone(effect, cause) or (is_loss and _is_near_the_goal(effect)))
    if cause.few_users and effect.few_users:
        return True
    if measure == "value":
        # Where some cannot order, the orders of the others are not the usual ones.
        return (
            costs is not None
            and costs[0].value.is_measurable
            and abs(costs[0].value.best) > abs(costs[1].value.best)
        )
    if measure == "path":
        return cause.question.measure == "path" and bool(cause.who) and cause.who == effect.who
    return _is_same_tag(cause, effect)


def _coincide(cause: Case, effect: Case) -> bool:
    one, other, day = cause.columns, effect.columns, cause.grid.per_day
    if len(one) < len(other) and _is_concentrated(effect, cause):
        return True
    if cause.question.measure == "traffic" and len(one) <= day and 2 * overlap(one, other) > len(other):
        return True  # a crowd is not the same in all its hours
    # Otherwise they began together, and the effect did not last far longer.
    near = max(slack(cause.grid, one), min(day, max(len(one), len(other)) // 2))
    return abs(one.start - other.start) <= near and 3 * overlap(one, other) >= len(other)


def _is_concentrated(effect: Case, cause: Case) -> bool:
    """Whether an effect lies mostly in its cause's time, and not merely because that is most of its own."""
    change, trials = effect.surplus * np.sign(effect.surplus.sum()), effect.counts["trials"] * effect.inside
    part, time = (float(ratio(cause.inside @ each, each.sum())) for each in (change, trials))
    return part >= _CONCENTRATED and (1 - part) * time <= _FAINT * part * (1 - time)


def _predicts(cause: Case, effect: Case) -> bool:
    """Whether the sessions that the cause diverted would usually have had, or lacked, the effect's events."""
    predicted, change = effect.inside @ cause.surplus * cause.pull_on(effect), effect.surplus.sum()
    return bool(predicted * change >= _PREDICTED * change**2)


def _stands_alone(effect: Case, traffic: Case) -> bool:
    """Whether a change is more than what other visitors, or fewer, bring with them."""
    path, counts = effect.question.path, effect.counts
    if (
        effect.question.measure == "traffic"
        or effect.mix
        or effect.few_users
        or (path and path.context == (None,))
    ):
        return False
    if effect.question.measure == "value":
        return not 1 / 2 < effect.times_usual(counts["amount"], counts["trials"]) < 2
    everyone = traffic.times_usual(traffic.everyone["sessions"], traffic.usual)
    volume = everyone * effect.times_usual(counts["sessions"], effect.grid.sessions * 1.0)
    share = effect.times_usual(counts["hits"], counts["trials"])
    return bool(abs(np.log(volume)) < _UNMOVED or share * max(volume, 1) < _COLLAPSED)


def _is_near_the_goal(case: Case) -> bool:
    """Whether a path lies where only likely buyers come. A crowd is no excuse for a checkout that fails."""
    if case.question.path is None or case.few_users:
        return False
    sessions, conversions = (case.reference @ case.everyone[name] for name in ("sessions", "conversions"))
    return bool(conversions >= _LIKELY * sessions)


def _is_same_tag(cause: Case, effect: Case) -> bool:
    """For a change of an event that began with the cause: tags fail, and double, together."""
    event_type = effect.question.action and effect.question.action.type
    if cause.question.path:
        is_wide = cause.finding.incident.scope == "site"
        return effect.question.measure != "reach" and (
            is_wide or event_type == PAGE or cause.incident.path.target == effect.incident.path.target
        )
    if cause.question.action and cause.question.action.type == event_type:
        return True
    if cause.who != effect.who or cause.finding.rising != effect.finding.rising:
        return False
    # A slight fall of one event does not account for the end of another.
    one, other = (each.times_usual(each.counts["hits"], each.counts["trials"]) for each in (cause, effect))
    return one < _COLLAPSED or other >= _COLLAPSED
