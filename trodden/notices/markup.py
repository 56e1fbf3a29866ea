"""A message in each form that services take, with nothing from the logs left alive in it.

Apprise escapes text for Markdown and for Slack. It leaves mentions as they are, and passes text unchanged to
webhooks and to chats that read it as Markdown, such as Discord and Mattermost. So whatever some chat acts on
is replaced by its full-width twin, which reads the same and means nothing.
"""

import html
import re

from trodden.notices.message import Message

_FULL_WIDTH = 0xFEE0  # the distance from a printable ASCII character to its twin
_LINKS = re.compile(r":(?=//)|(?<=\bwww)\.", re.IGNORECASE)
_MARKUP = re.compile(
    r"""
    [<>@*`~|\[\]\\]
    | (?<![^\W_])_ | _(?![^\W_])  # emphasis, which add_to_cart is not
    | &(?=\#?\w+;)                # an entity
    | :(?=[a-z_+-]\w*:)           # an emoji
    """,
    re.VERBOSE,
)


def as_mail(message: Message) -> str:
    """Plain mail has no markup, but its readers make links of addresses."""
    return _replaced(message, _LINKS).body


def as_text(message: Message) -> str:
    return _inert(message).body


def as_markdown(message: Message) -> str:
    return "\n\n".join(
        text + (f" [Report]({link.replace(')', '%29')})" if link else "")
        for text, link in _inert(message).paragraphs
    )


def as_html(message: Message) -> str:
    """Apprise's own conversion would join the words by spaces that never break, on a phone or anywhere."""
    return "<br/><br/>".join(
        html.escape(text) + (f' <a href="{html.escape(link)}">Report</a>' if link else "")
        for text, link in _inert(message).paragraphs
    )


def _inert(message: Message) -> Message:
    return _replaced(_replaced(message, _LINKS), _MARKUP)


def _replaced(message: Message, pattern: re.Pattern[str]) -> Message:
    def twin(match: re.Match[str]) -> str:
        return "'" if match[0] == "`" else chr(ord(match[0]) + _FULL_WIDTH)

    return message._replace(
        paragraphs=[each._replace(text=pattern.sub(twin, each.text)) for each in message.paragraphs]
    )
