"""Tells page views from the other requests in a server's log, and makes users of addresses."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickstream.arrays import Mask, codes_of, encoded, mask_of, names_at, per_value, plain, without
from clickstream.layout import NOBODY
from clickstream.source import Source

ASSET_EXTENSIONS = (
    "css js mjs map json xml wasm webmanifest class swf "
    "png jpg jpeg gif svg svgz ico webp avif bmp tif tiff xbm "
    "woff woff2 ttf otf eot mp3 mp4 m4a m4s m3u8 mpg mpeg mov avi ogg wav webm"
).split()
_ASSET = (
    rf"(?i)^(?:https?://[^/?#]*)?(?:/[^?#]*\.(?:{'|'.join(ASSET_EXTENSIONS)})|/robots\.txt|/\.well-known/[^?#]*)"
    r"(?:[?#;]|$)"
)
_PORT = r"^(?:\[(.*)\]|([^:]*)):\d+$"


def unwanted(columns: Mapping[str, pa.Array], source: Source) -> Iterator[tuple[str, Mask]]:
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
        yield "robot", _where(columns["agent"], is_robot)
    for pattern in source.drop_urls if "item" in columns else ():
        yield "dropped URL", _where(columns["item"], re.compile(pattern).search)


def is_robot(agent: str) -> bool:
    return _is_listed(agent[:1000])  # the list's patterns are not written for hostile lengths


@lru_cache(maxsize=50_000)
def _is_listed(agent: str) -> bool:
    from crawleruseragents import is_crawler

    return bool(is_crawler(agent))


def hashed_users(addresses: pa.Array, agents: pa.Array | None, salt: str) -> pa.DictionaryArray:
    """A keyed hash of each address and agent. At 128 bits, no two visitors will ever share one."""
    addresses = without(encoded(addresses), NOBODY)
    agents = without(encoded(pa.nulls(len(addresses), pa.string()) if agents is None else agents), NOBODY)
    agent_texts = [*agents.dictionary.to_pylist(), ""]
    address_texts = _bare_addresses(addresses.dictionary).to_pylist()
    pair_codes = codes_of(addresses).astype(np.int64) * len(agent_texts) + codes_of(agents) % len(agent_texts)
    pairs = pa.array(pair_codes, mask=mask_of(addresses.is_null())).dictionary_encode()

    keyed = hashlib.blake2b(key=hashlib.blake2b(salt.encode()).digest(), digest_size=16)
    users = []
    for pair in pairs.dictionary.to_pylist():
        address, agent = divmod(pair, len(agent_texts))
        digest = keyed.copy()
        digest.update(f"{address_texts[address]}\n{agent_texts[agent]}".encode())
        users.append(digest.hexdigest())
    return names_at(pa.array(users, pa.string()), codes_of(pairs))


def with_hosts(urls: pa.Array, hosts: pa.Array) -> pa.Array:
    """Whole URLs, where a log gives the host apart from the path."""
    hosts, urls = plain(without(hosts, NOBODY)), plain(urls)
    is_partial = pc.and_kleene(hosts.is_valid(), pc.starts_with(urls, "/"))
    return pc.if_else(is_partial, pc.binary_join_element_wise("https://", hosts, urls, ""), urls)


def _bare_addresses(addresses: pa.Array) -> pa.Array:
    """The client's own address: first in a list of proxies, and without the port that changes."""
    if pc.match_substring(addresses, ",").true_count:
        addresses = pc.replace_substring_regex(addresses, r",.*", "")
    if pc.match_substring(addresses, ":").true_count:
        addresses = pc.replace_substring_regex(addresses, _PORT, r"\1\2")
    return addresses


def _where(column: pa.Array, test: Callable[[str], object]) -> Mask:
    texts = encoded(column)
    return per_value(texts, pa.array([bool(test(text)) for text in texts.dictionary.to_pylist()], pa.bool_()))
