"""Many items as one short message, with the costliest first."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote

from clickstream.text import printable
from trodden.notices.item import FAILURE, SAMPLE, Item, Kind
from trodden.notices.settings import NotifySettings

_MOST_ITEMS = 5
_MOST_CHARACTERS = 1_600  # with the title and the last line, within Discord's 2,000: the least among chats
_LONGEST_SENTENCE = 400
_LONG_NAME = re.compile(r"(\S{40})\S{10,}(\S{20})")
_WORDS: dict[Kind, tuple[str, str]] = {
    "new": ("new incident", "new incidents"),
    "worse": ("incident got worse", "incidents got worse"),
    "data": ("data problem", "data problems"),
    "campaign": ("campaign warning", "campaign warnings"),
    "ended": ("incident ended", "incidents ended"),
    "withdrawn": ("incident withdrawn", "incidents withdrawn"),
}


class Paragraph(NamedTuple):
    text: str  # one line, which may quote the logs
    link: str | None = None


class Message(NamedTuple):
    title: str  # it quotes nothing from the logs, so it is safe in any header
    paragraphs: list[Paragraph]
    is_alarm: bool

    @property
    def body(self) -> str:
        return "\n\n".join("\n".join(filter(None, paragraph)) for paragraph in self.paragraphs)


def compose(items: Sequence[Item], settings: NotifySettings) -> Message:
    """`items` are oldest first, and not empty. Of several on one topic, the newest night's speak for all."""
    newest = {item.topic: item.time for item in items}
    unheard = {item.topic for item in items if item.kind == "new"}
    ordered = sorted({item: None for item in items if item.time == newest[item.topic]}, key=_urgency)
    paragraphs = {item: _paragraph(item, item.topic in unheard, settings.report_url) for item in ordered}
    shown = _chosen(paragraphs)
    body = [paragraphs[item] for item in ordered if item in shown]
    if rest := [item for item in ordered if item not in shown]:
        body.append(Paragraph(f"Also: {_counted(rest)}. The command trodden news lists all."))
    is_alarm = any(item.kind not in ("ended", "withdrawn") for item in ordered)
    return Message(f"{printable(settings.name)}: {_headline(ordered)}", body, is_alarm)


def _urgency(item: Item) -> tuple[int, bool, tuple[float, ...]]:
    """Losses that call for action, then whatever may hide one, then the rest."""
    if item.loss and item.kind != "ended":
        tier = 0
    else:
        tier = {"data": 1, "campaign": 3, "new": 4, "worse": 4, "ended": 2 if item.loss else 5}.get(
            item.kind, 6
        )
    return tier, item.topic != FAILURE, item.rank


def _chosen(paragraphs: dict[Item, Paragraph]) -> set[Item]:
    """The most urgent that fit. No number of losses crowds out the first problem with the data."""
    first, *others = paragraphs
    problem = [item for item in others if item.kind == "data"][:1]
    chosen, room = set[Item](), _MOST_CHARACTERS
    for item in list(dict.fromkeys([first, *problem, *others]))[:_MOST_ITEMS]:
        room -= sum(len(part or "") + 2 for part in paragraphs[item])
        if room < 0 and chosen:
            break
        chosen.add(item)
    return chosen


def _paragraph(item: Item, is_unheard: bool, report_url: str | None) -> Paragraph:
    label = f"New, and since {item.kind}" if is_unheard and item.kind != "new" else item.kind.capitalize()
    sentence = _LONG_NAME.sub(r"\1…\2", printable(item.sentence))
    if len(sentence) > _LONGEST_SENTENCE:  # its end says what it cost
        sentence = f"{sentence[: _LONGEST_SENTENCE // 2]}…{sentence[-_LONGEST_SENTENCE // 2 :]}"
    text = (sentence if item.topic in (FAILURE, SAMPLE) else f"{label}: {sentence}") + (
        f" ({item.incident})" if item.incident else ""
    )
    if not report_url or item.kind == "withdrawn" or item.topic == FAILURE:
        return Paragraph(text)
    view = f"incident/{item.incident}" if item.incident else item.topic if item.kind == "campaign" else "data"
    return Paragraph(text, f"{report_url}#{quote(view)}")


def _headline(ordered: list[Item]) -> str:
    if (first := ordered[0]).topic == SAMPLE:
        return "a test"
    lead = [f"about {first.loss}"] if first.loss else []
    lead += ["the run failed"] * any(item.topic == FAILURE for item in ordered)
    return "; ".join(filter(None, [*lead, _counted([item for item in ordered if item.topic != FAILURE])]))


def _counted(items: list[Item]) -> str:
    counts = Counter(item.kind for item in items)
    return ", ".join(f"{count:,} {_WORDS[kind][count > 1]}" for kind, count in counts.items())
