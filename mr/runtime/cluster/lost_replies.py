"""Asking EMR to create something once. Its API has no token by which it would know a repeated request."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from clickstream.errors import TroddenError

T = TypeVar("T")

# Seconds for what a request may have created to show in EMR's lists.
PAUSES = (10.0, 20.0, 30.0)


class _LostReplyError(Exception):
    pass


def create_once(client: Any, operation: str, send: Callable[[], T], find: Callable[[], T | None]) -> T:
    """What `send` creates. Where botocore would send it again blindly, `find` looks for it first."""
    client.meta.events.register_first(f"needs-retry.emr.{operation}", _stop_blind_retry)
    for pause in PAUSES:
        try:
            return send()
        except _LostReplyError as error:
            cause = str(error)
        time.sleep(pause)
        if found := find():
            return found
    raise TroddenError(f"EMR does not answer {operation}: {cause}")


def _stop_blind_retry(response: Any, caught_exception: Exception | None, **_: object) -> None:
    """A refusal such as throttling created nothing, so botocore may go on repeating after those."""
    if caught_exception or response[0].status_code >= 500:
        raise _LostReplyError(caught_exception or f"status {response[0].status_code}")
