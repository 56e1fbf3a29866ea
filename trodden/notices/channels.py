"""Where a message goes: each URL through Apprise, or else standard output."""

import logging
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import scrypt
from typing import TYPE_CHECKING, Protocol

from msgspec.structs import replace

from clickstream.errors import TroddenError
from trodden.notices import markup
from trodden.notices.item import Item
from trodden.notices.message import Message, compose
from trodden.notices.settings import NotifySettings

if TYPE_CHECKING:
    from apprise import AppriseAsset, AppriseResult, NotifyBase

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SCHEME = re.compile(r"[a-z0-9]{2,16}://|\$\{\w+\}$")


class SendError(TroddenError):
    """Its text holds no part of a URL but the scheme."""


class Channel(Protocol):
    @property
    def key(self) -> str:
        """What the store knows it by."""

    def send(self, message: Message) -> None:
        """Return only once it has been taken; otherwise raise SendError."""


def deliver(items: Sequence[Item], settings: NotifySettings, now: int) -> tuple[list[Item], list[str]]:
    """Send each channel what it lacks, as one message. Returns the marked items, and what failed."""
    items, problems, channels = list(items), [], _channels(settings.urls)
    for channel in channels:
        if not (due := [item for item in items if channel.key not in item.reached]):
            continue
        try:
            channel.send(compose(due, settings, now))
        except SendError as error:
            problems.append(f"could not send to {error}")
        else:
            items = [replace(item, reached=tuple(sorted({*item.reached, channel.key}))) for item in items]
    keys = {channel.key for channel in channels}
    return [
        replace(item, sent=True, reached=()) if keys <= {*item.reached} else item for item in items
    ], problems


def _channels(urls: Sequence[str]) -> list[Channel]:
    by_address = {url.address: url for url in (Url(number, each) for number, each in enumerate(urls, 1))}
    return list(by_address.values()) or [Printer()]


class Printer:
    """Cron mails what is printed."""

    key = "stdout"

    def send(self, message: Message) -> None:
        # One name that cron's locale cannot spell would otherwise hold back all news, night after night.
        text, encoding = f"{message.title}\n\n{message.body}\n", sys.stdout.encoding or "utf-8"
        try:
            sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
            sys.stdout.flush()
        except OSError as error:
            raise SendError(f"standard output: {error}") from None


@dataclass(frozen=True)
class Url:
    number: int  # in the settings, from 1
    written: str = field(repr=False)

    @property
    def address(self) -> str:
        """An unset or empty variable stays as it is written."""
        return _VARIABLE.sub(
            lambda name: os.environ.get(name[1], "").strip() or name[0], self.written.strip()
        )

    @cached_property
    def key(self) -> str:
        """A URL may hold a password, so it is hashed as one."""
        return scrypt(os.fsencode(self.address), salt=b"trodden", n=1 << 14, r=8, p=1, dklen=8).hex()

    def send(self, message: Message) -> None:
        from apprise import Apprise, AppriseAsset, NotifyType

        if unset := [
            name for name in _VARIABLE.findall(self.written) if not os.environ.get(name, "").strip()
        ]:
            raise self._error(f"{unset[0]} is not set in the environment")
        with _unlogged():
            service = self._service(
                AppriseAsset(app_id="Trodden", app_desc="Trodden", interpret_emojis=False)
            )
            form, body = _body(message, service)
            kind = NotifyType.WARNING if message.is_alarm else NotifyType.INFO
            result = Apprise([service]).notify(body, message.title, kind, body_format=form)
        if not result:
            raise self._error(_why(result))

    def _service(self, asset: "AppriseAsset") -> "NotifyBase":
        from apprise import Apprise

        try:
            service = Apprise.instantiate(self.address, asset)
        except Exception:  # the parsers' own errors quote the URL
            service = None
        if service is None:
            advice = "; for a plain webhook, write jsons:// for https://" * self.address.startswith("http")
            raise self._error(f"Apprise cannot read it{advice}")
        return service

    def _error(self, problem: str) -> SendError:
        hint = _SCHEME.match(self.written)
        return SendError(f"URL {self.number}{f' ({hint[0]})' if hint else ''}: {problem}")


def _body(message: Message, service: "NotifyBase") -> tuple[str, str]:
    """Plain text for a service that takes it."""
    form = service.resolve_format("text").value
    if form == "text":
        return form, (markup.as_mail if service.service_name == "E-Mail" else markup.as_text)(message)
    return form, (markup.as_html if form == "html" else markup.as_markdown)(message)


def _why(result: "AppriseResult") -> str:
    """Apprise's warnings may quote a token or the server's answer, so only their gist is passed on."""
    warnings = " ".join(entry.message for each in result.results for entry in each.logs())
    if status := re.search(r"error=([1-5]\d\d)\b", warnings):
        return f"the server answered with status {status[1]}"
    if "connection error" in warnings.lower():
        return "the server could not be reached, did not answer in time, or refused the login"
    return "the service did not take the message"


@contextmanager
def _unlogged() -> Iterator[None]:
    """Keep these libraries' logs, which mask a URL only in part or not at all, from the caller's handlers."""
    loggers = {logger: logger.propagate for logger in map(logging.getLogger, ("apprise", "urllib3"))}
    for logger in loggers:
        logger.propagate = False
    try:
        yield
    finally:
        for logger, propagate in loggers.items():
            logger.propagate = propagate
