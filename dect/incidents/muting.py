"""Which incidents the [[known]] settings mute."""

from clickstream.calendar import Calendar, date_of
from clickstream.naming import name_step
from clickstream.rules import Naming
from dect.incidents.incident import Incident
from dect.incidents.settings import Known


def mutes(known: Known, incident: Incident, naming: Naming, calendar: Calendar) -> bool:
    """Whether the incident has that id, lies on that path, and began in that period, as far as given.

    New data can lengthen or shorten the context that an incident names, so either may end the other.
    """
    path, began = incident.path, date_of(calendar.day(incident.start))
    context = (*[None] * known.start, *(name_step(step, naming) for step in known.context))
    shared = min(len(context), len(path.context))
    return (
        known.id in (None, incident.id)
        and (not context or (shared > 0 and context[-shared:] == path.context[-shared:]))
        and (known.target is None or name_step(known.target, naming) == path.target)
        and (not known.exit or path.target is None)
        and (known.first or began) <= began <= (known.last or began)
    )
