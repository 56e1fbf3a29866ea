"""Why a campaign may not be working, in words."""

import json
from collections.abc import Collection, Sequence
from difflib import get_close_matches

from scipy.special import kl_div, pdtr

from clickstream.time.calendar import day_name
from modules.builtin import CATEGORY, Feature, split_type
from modules.categories import levels
from targeting.examples.subjects import Subject
from targeting.settings import Action, Campaign

_COLLAPSED = 0.3  # of the usual rate
_BY_CHANCE = 1e-4
_COLLAPSE_DAYS = range(2, 29)
_USUAL_DAYS = (7, 28)
_MANY_JUST_CONVERTED = 0.2  # of a segment


def no_match(action: Action, features: Collection[Feature]) -> str:
    """Name what is nearest to an action that no event matches.

    >>> no_match(Action(type="buy", category="aparel"), {("buy.item", ""), ("buy.category", "Home/Apparel")})
    "no event matches buy in 'aparel'; the nearest categories are 'Apparel', 'Home/Apparel', 'Home'"
    """
    names = {split_type(feature_type)[0] for feature_type, _ in features}
    wanted, what = action.type, "types"
    if action.type in names:
        (own,) = Subject.of(action).types
        names = {name for feature_type, name in features if feature_type == own and name}
        wanted, what = action.item or action.category or "", "items"
        if split_type(own)[1] == CATEGORY:
            names, what = names | {level for name in names for level in levels(name)}, "categories"
    if not names:
        return f"no event matches {action}; {action.type} events have no {what}"
    spellings = {name.casefold(): name for name in sorted(names)}
    nearest = get_close_matches(wanted.casefold(), spellings) if len(names) > 1000 else []
    nearest = nearest or get_close_matches(wanted.casefold(), list(spellings)[:1000], cutoff=0)
    return (
        f"no event matches {action}; the nearest {what} are {', '.join(repr(spellings[n]) for n in nearest)}"
    )


def collapse(converters: Sequence[int], users: Sequence[int], first_date: int) -> str | None:
    """A warning if the last days have far fewer converters than their traffic used to bring."""
    found = []
    for length in _COLLAPSE_DAYS:
        start = len(users) - length
        before = slice(max(start - _USUAL_DAYS[1], 0), start)
        if start >= _USUAL_DAYS[0] and any(users[before]):
            expected = sum(converters[before]) / sum(users[before]) * sum(users[start:])
            observed = sum(converters[start:])
            if observed < _COLLAPSED * expected and pdtr(observed, expected) < _BY_CHANCE:
                found.append((float(kl_div(observed, expected)), start, observed, expected))
    if not found:
        return None
    _, start, observed, expected = max(found)
    return (
        f"conversions have collapsed since {day_name(first_date + start)}: {observed:,} where about "
        f"{expected:,.0f} were usual; check that they are still logged"
    )


def just_converted(campaign: Campaign, converted: int, size: int, days: int) -> str | None:
    """A hint if many of a segment have converted in the last days, and nothing is excluded."""
    action = campaign.conversion
    if action is None or campaign.exclude or converted < max(_MANY_JUST_CONVERTED * size, 2):
        return None
    keys = {"type": action.type, "item": action.item, "category": action.category, "days": days}
    table = ", ".join(f"{key} = {json.dumps(each, ensure_ascii=False)}" for key, each in keys.items() if each)
    return (
        f"{converted / size:.0%} of the segment converted in the last {days} days. "
        f"If they should be left alone, add `exclude = {{ {table} }}`"
    )
