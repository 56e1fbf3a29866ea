"""Which of the sessions in an incident's time it is about."""

import numpy as np
import pyarrow as pa

from clickstream.actions import Action
from clickstream.blocks import Mask, encode
from clickstream.sessions.session import Sessions
from clickstream.slices import Filter
from dect.incidents.finding import Question
from dect.incidents.impact.answers import Answers, Asker
from dect.incidents.impact.evidence import HANDFUL
from dect.incidents.incident import Incident

_LIKE_THE_BUSIEST = 0.25  # of what the busiest user did: one who did less is an ordinary visitor


def members(incident: Incident, action: Action | None, sessions: pa.Table, exits: bool) -> Mask:
    """`action` is that of an incident of an event or a value.

    They are in its slices, and reached its path's context or had its event. Where an event failed to
    occur, any session may have lacked it.
    """
    answers = _answers(incident, action, sessions, exits)
    chosen = answers.concerned.copy()
    if action and (incident.subject == "value" or incident.repeated or incident.excess > 0):
        chosen &= answers.amount > 0
    if incident.who:
        chosen &= np.logical_or.reduce([Filter(each).meeting(sessions) for each in incident.who])
    return chosen


def has_handful(incident: Incident) -> bool:
    """Whether a few users made it, and not their absence."""
    return incident.few_users and (incident.subject == "path" or incident.excess > 0)


def handful(incident: Incident, action: Action | None, day: pa.Table, exits: bool) -> pa.Array:
    """Those users, on one day. It takes all of the day's sessions in the incident's time to tell."""
    users = encode(day["user"])[0] + 1
    totals = np.bincount(users, _answers(incident, action, day, exits).doing * (users > 0))
    least = max(np.sort(totals)[-HANDFUL:][0], _LIKE_THE_BUSIEST * totals.max())
    return day["user"].filter(totals[users] >= least).cast(pa.string()).unique()


def _answers(incident: Incident, action: Action | None, sessions: pa.Table, exits: bool) -> Answers:
    is_path = incident.subject == "path"
    question = Question("path", incident.path) if is_path else Question("flood", action=action)
    return Asker(Sessions.from_table(sessions), exits).ask(question)
