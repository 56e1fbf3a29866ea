"""Tells page views from the other requests in a server's log, and makes users of addresses."""

import json
import re
from binascii import hexlify
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from hashlib import blake2s
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickstream.blocks import (
    Mask,
    codes_of,
    encoded,
    from_codes,
    mask_of,
    names_at,
    per_value,
    without,
)
from clickstream.reading.layout import NOBODY
from clickstream.reading.source import Source

_ASSET_EXTENSIONS = (
    "css|js|mjs|json|xml|wasm|webmanifest|class|swf|png|jpg|jpeg|gif|svg|svgz|ico|webp|avif|bmp|tif|tiff|"
    "xbm|woff|woff2|ttf|otf|eot|mp3|mp4|m4a|m4s|m3u8|mpg|mpeg|mov|avi|ogg|wav|webm"
)
_ASSET_PATH = rf"/[^?#]*\.(?:{_ASSET_EXTENSIONS})|/[^?#]*\.(?:js|css)\.map|/robots\.txt|/\.well-known/[^?#]*"
_ASSET = rf"(?i)^(?:https?://[^/?#]*)?(?:{_ASSET_PATH})(?:[?#;]|$)"
_HASH_BYTES = 16
_REMEMBERED_AGENTS = 20_000
_PORT = r"^(?:\[(.*)\]|([^:]*)):\d+$"

_ROBOT, _LIBRARY = "robot", "http-library"
_kinds: dict[str, str | None] = {}  # compiling the patterns for each batch would cost more than matching them


def unwanted(
    columns: Mapping[str, pa.Array], types: pa.DictionaryArray, source: Source
) -> Iterator[tuple[str, Mask]]:
    """Each filter that applies, with the rows that it drops."""
    if "method" in columns and source.keep_methods:
        methods = {method.upper() for method in source.keep_methods}
        yield "method", _where(columns["method"], lambda method: method.upper() not in methods)
    if "status" in columns and source.keep_statuses:
        statuses = re.compile("|".join(str(status).replace("x", r"\d") for status in source.keep_statuses))
        yield "status", _where(columns["status"], lambda status: not statuses.fullmatch(status))
    if "item" in columns and source.is_server_log and source.drop_assets:
        urls = encoded(columns["item"])
        yield "asset", per_value(urls, pc.match_substring_regex(urls.dictionary, _ASSET))
    if "agent" in columns and source.drop_robots:
        yield "robot", _robots(columns, types, source)
    for pattern in source.drop_urls if "item" in columns else ():
        yield "dropped URL", _where(columns["item"], re.compile(pattern).search)


def _robots(columns: Mapping[str, pa.Array], types: pa.DictionaryArray, source: Source) -> Mask:
    """Rows with an agent on the crawler-user-agents list.

    Servers and apps report purchases and screens through the same HTTP libraries that scrapers use, so a
    library counts only where it views a web page.
    """
    agents = encoded(columns["agent"])
    kinds = kinds_of(agents.dictionary.to_pylist())
    is_library = per_value(agents, pc.equal(kinds, _LIBRARY))
    if is_library.any():
        is_library &= per_value(types, pc.equal(types.dictionary, "page")) | (
            source.is_server_log and "type" not in columns
        )
        if "item" in columns and not source.is_server_log:
            urls = encoded(columns["item"])
            is_library &= per_value(urls, pc.match_substring_regex(urls.dictionary, "^(/|https?:)"))
    return per_value(agents, pc.equal(kinds, _ROBOT)) | is_library


def kinds_of(agents: list[str]) -> pa.Array:
    """For each agent "robot", "http-library" or null."""
    if len(_kinds) > _REMEMBERED_AGENTS:
        _kinds.clear()
    if new := pa.array([agent for agent in agents if agent not in _kinds], pa.string()):
        _kinds.update(dict.fromkeys(new.to_pylist()))
        for kind, pattern in _robot_patterns():
            _kinds.update(dict.fromkeys(new.filter(pc.match_substring_regex(new, pattern)).to_pylist(), kind))
    return pa.array([_kinds[agent] for agent in agents], pa.string())


@cache
def _robot_patterns() -> list[tuple[str, str]]:
    """RE2 is 200 times as fast as the list's own matcher, while each pattern fits its memory for a DFA."""
    # Importing the package would read this file in the locale's encoding, which may fail.
    listing = distribution("crawler-user-agents").locate_file("crawleruseragents/crawler-user-agents.json")
    patterns: dict[str, list[str]] = {_LIBRARY: [], _ROBOT: []}
    for robot in json.loads(Path(str(listing)).read_bytes()):
        patterns[_LIBRARY if _LIBRARY in robot.get("tags", ()) else _ROBOT].append(robot["pattern"])
    return [
        (kind, "|".join(own[start : start + 400]))
        for kind, own in patterns.items()
        for start in range(0, len(own), 400)
    ]


def hashed_users(addresses: pa.Array, agents: pa.Array | None, salt: str) -> pa.DictionaryArray:
    """A keyed hash of each address and agent. At 128 bits, no two visitors will ever share one.

    The salt and an agent make a key, which goes in front of each address. That is as sound as BLAKE2's
    own keyed mode, at a third of the cost.
    """
    addresses = _bare_addresses(without(encoded(addresses), NOBODY))
    agents = without(encoded(pa.nulls(len(addresses), pa.string()) if agents is None else agents), NOBODY)
    secret = blake2s(salt.encode()).digest()
    keys = [
        blake2s(agent.encode(), key=secret, digest_size=_HASH_BYTES).digest()
        for agent in [*agents.dictionary.to_pylist(), ""]
    ]
    pair_codes = codes_of(addresses).astype(np.int64) * len(keys) + codes_of(agents) % len(keys)
    pairs = pa.array(pair_codes, mask=mask_of(addresses.is_null())).dictionary_encode()
    address_codes, agent_codes = np.divmod(pairs.dictionary.to_numpy(), len(keys))
    messages = pc.binary_join_element_wise(
        pa.array(keys).take(agent_codes), addresses.dictionary.take(address_codes).view(pa.binary()), b""
    )
    digests = b"".join(map(blake2s.digest, map(blake2s, messages.to_numpy(zero_copy_only=False))))
    halves = np.frombuffer(digests, f"V{_HASH_BYTES}")[::2].tobytes()
    users = pa.Array.from_buffers(
        pa.binary(2 * _HASH_BYTES), len(messages), [None, pa.py_buffer(hexlify(halves))]
    )
    return from_codes(users.cast(pa.string()), codes_of(pairs))


def _bare_addresses(addresses: pa.DictionaryArray) -> pa.DictionaryArray:
    """The client's own address: first in a list of proxies, and without the port that changes."""
    if not pc.match_substring_regex(addresses.dictionary, rf",|{_PORT}").true_count:
        return addresses
    first = pc.replace_substring_regex(addresses.dictionary, r",.*", "")
    return names_at(pc.replace_substring_regex(first, _PORT, r"\1\2"), codes_of(addresses))


def _where(column: pa.Array, test: Callable[[str], object]) -> Mask:
    texts = encoded(column)
    return per_value(texts, pa.array([bool(test(text)) for text in texts.dictionary.to_pylist()], pa.bool_()))
