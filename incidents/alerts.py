"""Following incidents from search to search, so that each transition is told once.

Each search starts afresh, so near a threshold it may drop an incident, end it or name it anew, and take that
back the next night. An alert goes along only once the evidence is clear. Until then it is held as last found.
"""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from clickstream.time.lengths import DAY
from incidents.identity import page_of
from incidents.incident import Incident, gravity
from incidents.observation import WEEK, LastNotified, Observation, Search

State = Literal["untold", "ongoing", "ended", "withdrawn", "expired"]
TransitionKind = Literal["new", "worse", "ended", "withdrawn"]
Reason = Literal["back", "deeper", "costly", "important", "stopped", "usual", "revised", "method", "faded"]


class AlertState(Struct, frozen=True, omit_defaults=True):
    id: str
    first_seen: int
    state: State = "untold"  # what its reader believes
    notified: LastNotified | None = field(default=None, name="told")  # as stores spell it
    last: Observation | None = None  # while it is ongoing or ended
    held: Incident | None = None  # listed in place of the last search's version, or of its absence
    is_renamed: bool = False  # the last search named another path for it
    back_since: int | None = None  # it was told as ended, but every search from then on has had it go on


class Transition(NamedTuple):
    kind: TransitionKind
    incident: Incident
    reason: Reason | None = None
    factor: float = 1  # times as bad as it was told to be


def follow(
    alerts: Iterable[AlertState],
    search: Search,
    now: int,
    is_old: Callable[[Incident], bool] = lambda _: False,
) -> tuple[list[AlertState], list[Transition]]:
    """The alerts after one more search, and their transitions. One that `is_old` begins without a word."""
    found, earlier = {incident.id: incident for incident in search.incidents}, {s.id: s for s in alerts}
    known = [found.get(id, alert.last.incident) for id, alert in earlier.items() if alert.last]
    steps = []
    for id in {**found, **earlier}:
        alert = earlier.get(id, AlertState(id, now))
        if id not in found:
            steps.append(_missed(alert, search))
        elif alert.last and alert.notified:
            steps.append(_continued(alert, alert.notified, alert.last, found[id], search))
        elif any(_echoes(found[id], each) for each in known):
            steps.append((alert, None))
        else:
            steps.append(_begun(alert, Observation.of(found[id], search), is_old(found[id])))
    return [alert for alert, _ in steps], [transition for _, transition in steps if transition]


def listed(incidents: Iterable[Incident], alerts: Iterable[AlertState]) -> list[Incident]:
    """The search's incidents and those that are held, gravest first."""
    held = {alert.id: alert.held for alert in alerts if alert.held}
    return sorted(({incident.id: incident for incident in incidents} | held).values(), key=gravity)


def withdrawn(alert: AlertState) -> AlertState:
    return AlertState(alert.id, alert.first_seen, "withdrawn")


def _begun(alert: AlertState, tonight: Observation, is_old: bool) -> tuple[AlertState, Transition | None]:
    incident = tonight.incident
    if alert.state == "expired" or (not incident.ongoing and incident.end < tonight.until - WEEK):
        return alert, None
    if alert.state == "withdrawn":
        return _as_notified(alert, tonight), _back(incident)
    return _as_notified(alert, tonight), None if is_old else Transition("new", incident)


def _echoes(incident: Incident, notified: Incident) -> bool:
    """Whether it is one that was told, found again with wider bounds or as a lull in it, and no costlier."""
    is_same_rise = incident.is_good and notified.is_good and incident.path == notified.path
    is_its_peak = notified.start <= incident.start < min(notified.end, notified.start + WEEK)
    if is_same_rise and is_its_peak:
        return True
    page, notified_page = (page_of(each.path) for each in (incident, notified))
    is_akin = (incident.subject, page, incident.who) == (notified.subject, notified_page, notified.who)
    outlasts = incident.ongoing and incident.end > notified.end + DAY
    is_around = incident.start <= notified.start < incident.end and not outlasts
    return (
        is_akin and (is_around or _is_lull(incident, notified)) and (notified.is_loss or not incident.is_loss)
    )


def _is_lull(incident: Incident, notified: Incident) -> bool:
    """Whether, for a part of its time, what was told went some of the way back to the usual."""
    is_within = notified.start < incident.start and incident.end <= notified.end
    low, high = sorted((notified.observed, notified.expected))
    is_back = incident.excess * notified.excess < 0 and low <= incident.observed <= high
    return (incident.path, incident.goal) == (notified.path, notified.goal) and is_within and is_back


def _continued(
    alert: AlertState, notified: LastNotified, last: Observation, incident: Incident, search: Search
) -> tuple[AlertState, Transition | None]:
    tonight = Observation.of(incident, search)
    if alert.state == "ongoing" and not incident.ongoing:
        if tonight.has_recovered() or tonight.method != last.method:
            return _as_notified(alert, tonight), _ending(incident)
        return replace(alert, held=_going_on(last.incident, tonight.until)), None
    if alert.state == "ended" and incident.ongoing:
        # A welcome change in visitors is not urgent, so its return must last a week.
        since, is_as_told = alert.back_since or tonight.until, tonight.method == last.method
        can_wait = incident.is_good and incident.cause == "visitors"
        if can_wait and is_as_told and not last.is_revised(search) and tonight.until - since < WEEK:
            return replace(_borne_out(alert, last, search), back_since=since), None
        return _as_notified(alert, tonight), _back(incident) if is_as_told else None
    if (incident.subject, tonight.method) != (last.incident.subject, last.method):  # it is measured otherwise
        notified = replace(notified, size=tonight.size, severity=tonight.severity)
    if severity := tonight.worsened(notified, last):
        deeper = replace(
            _as_notified(alert, tonight), notified=replace(LastNotified.of(tonight), severity=severity)
        )
        return deeper, Transition("worse", incident, "deeper", severity / notified.severity)
    if tonight.is_plain_loss() and not notified.is_loss:
        return _as_notified(alert, tonight), Transition("worse", incident, "costly")
    if incident.is_important and not incident.is_loss and not notified.is_important:
        transition = (
            Transition("new", incident) if incident.is_good else Transition("worse", incident, "important")
        )
        return _as_notified(alert, tonight), transition
    is_renamed = (incident.subject, incident.path) != (last.incident.subject, last.incident.path)
    if is_renamed and tonight.method == last.method and not last.is_revised(search):
        if alert.state == "ended":  # all its data was there when it was told
            return _borne_out(alert, last, search), None
        if not alert.is_renamed:
            return replace(alert, held=_going_on(last.incident, tonight.until), is_renamed=True), None
    return AlertState(alert.id, alert.first_seen, alert.state, notified, tonight), None


def _ending(incident: Incident) -> Transition:
    return Transition("worse", incident, "stopped") if incident.is_new_tag else Transition("ended", incident)


def _back(incident: Incident) -> Transition:
    return Transition("new" if incident.is_good else "worse", incident, "back")


def _missed(alert: AlertState, search: Search) -> tuple[AlertState, Transition | None]:
    if (last := alert.last) is None:
        return alert, None
    incident = last.incident
    if _has_aged_out(last, search):
        ending = Transition("ended", alert.held or incident, "usual") if alert.state == "ongoing" else None
        return AlertState(alert.id, alert.first_seen, "expired"), ending
    if last.method != search.method:
        return withdrawn(alert), Transition("withdrawn", incident, "method")
    if last.is_revised(search):
        return withdrawn(alert), Transition("withdrawn", incident, "revised")
    if not incident.ongoing and any(_echoes(each, incident) for each in search.incidents):
        return _borne_out(alert, last, search), None
    # It is withdrawn if a week of new data, which has every weekday, does not bring it back.
    is_settled = not incident.ongoing and last.until - incident.end >= WEEK
    if search.until - last.until >= WEEK and not is_settled:
        return withdrawn(alert), Transition("withdrawn", incident, "faded")
    if incident.kind != "plateau" and search.until > last.until:
        incident = replace(incident, ongoing=False)  # had it gone on, it would have been found
    return replace(alert, held=_going_on(incident, search.until), back_since=None), None


def _borne_out(alert: AlertState, last: Observation, search: Search) -> AlertState:
    """An ended incident that tonight's search has in another form. It stays listed as it was told."""
    return replace(alert, last=Observation.of(last.incident, search), held=last.incident, back_since=None)


def _has_aged_out(last: Observation, search: Search) -> bool:
    """Whether its start has left the history. A lasting shift also needs a week of history before it."""
    before = min(WEEK, (search.until - search.since) // 2) if last.incident.ongoing else 0
    return last.since < search.since and last.incident.start < search.since + before


def _as_notified(alert: AlertState, tonight: Observation) -> AlertState:
    state: State = "ongoing" if tonight.incident.ongoing else "ended"
    return AlertState(alert.id, alert.first_seen, state, LastNotified.of(tonight), tonight)


def _going_on(incident: Incident, until: int) -> Incident:
    """An ongoing incident ends where the data does, and is a plateau once it has lasted a day."""
    if not incident.ongoing:
        return incident
    return replace(incident, end=until, kind="plateau" if until - incident.start >= DAY else incident.kind)
