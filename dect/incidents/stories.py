"""Following incidents from search to search, so that each turn is told once and what was told stays put.

Each search starts afresh, so near a threshold it may drop an incident, end it or name it anew, and take that
back the next night. A story goes along only once the evidence is clear. Until then it is held as last found.
"""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from clickstream.time.lengths import DAY
from dect.incidents.identity import page_of
from dect.incidents.incident import Incident, gravity
from dect.incidents.observation import WEEK, Observation, Search, Told

State = Literal["untold", "ongoing", "ended", "withdrawn", "expired"]
TurnKind = Literal["new", "worse", "ended", "withdrawn"]
Reason = Literal["back", "deeper", "costly", "usual", "revised", "method", "faded"]

_PATIENCE = WEEK  # of new data bears an incident out, or does not; every weekday has then had its say


class Story(Struct, frozen=True, omit_defaults=True):
    id: str
    first_seen: int
    state: State = "untold"  # what its reader believes
    told: Told | None = None
    last: Observation | None = None  # while it is ongoing or ended
    held: Incident | None = (
        None  # what is listed in place of what the last search found, if it found anything
    )
    is_renamed: bool = False  # the last search named another path for it


class Turn(NamedTuple):
    kind: TurnKind
    incident: Incident
    reason: Reason | None = None
    factor: float = 1  # times as bad as it was told to be


def follow(
    stories: Iterable[Story], search: Search, now: int, is_old: Callable[[Incident], bool] = lambda _: False
) -> tuple[list[Story], list[Turn]]:
    """The stories after one more search, and their turns. One that `is_old` begins without a word."""
    found, earlier = {incident.id: incident for incident in search.incidents}, {s.id: s for s in stories}
    known = [found.get(id, story.last.incident) for id, story in earlier.items() if story.last]
    steps = []
    for id in {**found, **earlier}:
        story = earlier.get(id, Story(id, now))
        if id not in found:
            steps.append(_missed(story, search))
        elif story.last and story.told:
            steps.append(_continued(story, story.told, story.last, found[id], search))
        elif any(_echoes(found[id], each) for each in known):
            steps.append((story, None))
        else:
            steps.append(_begun(story, Observation.of(found[id], search), is_old(found[id])))
    return [story for story, _ in steps], [turn for _, turn in steps if turn]


def listed(incidents: Iterable[Incident], stories: Iterable[Story]) -> list[Incident]:
    """The search's incidents and those that are held, gravest first."""
    held = {story.id: story.held for story in stories if story.held}
    return sorted(({incident.id: incident for incident in incidents} | held).values(), key=gravity)


def withdrawn(story: Story) -> Story:
    return Story(story.id, story.first_seen, "withdrawn")


def _begun(story: Story, tonight: Observation, is_old: bool) -> tuple[Story, Turn | None]:
    incident = tonight.incident
    if story.state == "expired" or (not incident.ongoing and incident.end < tonight.until - WEEK):
        return story, None
    if story.state == "withdrawn":
        return _as_told(story, tonight), Turn("worse", incident, "back")
    return _as_told(story, tonight), None if is_old else Turn("new", incident)


def _echoes(incident: Incident, told: Incident) -> bool:
    """Whether it is one that was told, found again with wider bounds or as a lull in it, and no costlier."""
    page, told_page = (page_of(each.path) for each in (incident, told))
    is_akin = (incident.subject, page, incident.who) == (told.subject, told_page, told.who)
    outlasts = incident.ongoing and incident.end > told.end + DAY
    is_around = incident.start <= told.start < incident.end and not outlasts
    return is_akin and (is_around or _is_lull(incident, told)) and (told.is_loss or not incident.is_loss)


def _is_lull(incident: Incident, told: Incident) -> bool:
    """Whether, for a part of its time, what was told went some of the way back to the usual."""
    is_within = told.start < incident.start and incident.end <= told.end
    low, high = sorted((told.observed, told.expected))
    is_back = incident.excess * told.excess < 0 and low <= incident.observed <= high
    return (incident.path, incident.goal) == (told.path, told.goal) and is_within and is_back


def _continued(
    story: Story, told: Told, last: Observation, incident: Incident, search: Search
) -> tuple[Story, Turn | None]:
    tonight = Observation.of(incident, search)
    if story.state == "ongoing" and not incident.ongoing:
        if tonight.has_recovered() or tonight.method != last.method:
            return _as_told(story, tonight), Turn("ended", incident)
        return replace(story, held=_going_on(last.incident, tonight.until)), None
    if story.state == "ended" and incident.ongoing:
        return _as_told(story, tonight), Turn("worse", incident, "back")
    if incident.subject != last.incident.subject:
        told = replace(Told.of(tonight), is_loss=told.is_loss)  # its size is now in another unit
    if severity := tonight.worsened(told, last):
        deeper = replace(_as_told(story, tonight), told=replace(Told.of(tonight), severity=severity))
        return deeper, Turn("worse", incident, "deeper", severity / told.severity)
    if tonight.is_plain_loss() and not told.is_loss:
        return _as_told(story, tonight), Turn("worse", incident, "costly")
    is_renamed = (incident.subject, incident.path) != (last.incident.subject, last.incident.path)
    if is_renamed and tonight.method == last.method and not last.is_revised(search):
        if story.state == "ended":  # all its data was there when it was told
            return replace(story, last=Observation.of(last.incident, search), held=last.incident), None
        if not story.is_renamed:
            return replace(story, held=_going_on(last.incident, tonight.until), is_renamed=True), None
    return Story(story.id, story.first_seen, story.state, told, tonight), None


def _missed(story: Story, search: Search) -> tuple[Story, Turn | None]:
    if (last := story.last) is None:
        return story, None
    incident = last.incident
    if _has_aged_out(last, search):
        ending = Turn("ended", story.held or incident, "usual") if story.state == "ongoing" else None
        return Story(story.id, story.first_seen, "expired"), ending
    if last.method != search.method:
        return withdrawn(story), Turn("withdrawn", incident, "method")
    if last.is_revised(search):
        return withdrawn(story), Turn("withdrawn", incident, "revised")
    is_settled = not incident.ongoing and last.until - incident.end >= _PATIENCE
    if search.until - last.until >= _PATIENCE and not is_settled:
        return withdrawn(story), Turn("withdrawn", incident, "faded")
    if incident.kind != "plateau" and search.until > last.until:
        incident = replace(incident, ongoing=False)  # had it gone on, it would have been found
    return replace(story, held=_going_on(incident, search.until)), None


def _has_aged_out(last: Observation, search: Search) -> bool:
    """A lasting shift does so sooner, once too little of the time before it is left to tell it from."""
    before = min(WEEK, (search.until - search.since) // 2) if last.incident.ongoing else 0
    return last.since < search.since and last.incident.start < search.since + before


def _as_told(story: Story, tonight: Observation) -> Story:
    state: State = "ongoing" if tonight.incident.ongoing else "ended"
    return Story(story.id, story.first_seen, state, Told.of(tonight), tonight)


def _going_on(incident: Incident, until: int) -> Incident:
    """An ongoing incident ends where the data does, and is a plateau once it has lasted a day."""
    if not incident.ongoing:
        return incident
    return replace(incident, end=until, kind="plateau" if until - incident.start >= DAY else incident.kind)
