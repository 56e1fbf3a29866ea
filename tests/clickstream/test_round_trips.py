"""Every format gives back what was written, and no damage to a file ends in a traceback."""

import gzip
from random import Random

import pytest

from clickstream.errors import UnreadableLogError
from tests.clickstream.logs import read
from tests.clickstream.writers import PACKERS, WRITERS

INSERTS = [
    b'"',
    b"\n",
    b"\r",
    b"\t",
    b",",
    b" ",
    b"\\",
    b"\0",
    b"\xff",
    b"[",
    b"{",
    b"}",
    b"#",
    b"9" * 30,
    b"-",
]


def numbered(events):
    """Users by their first appearance, since a hashed one cannot be compared by name."""
    numbers = {}
    return [(numbers.setdefault(user, len(numbers)), *rest) for user, *rest in events]


def check_round_trip(format, seed):
    random = Random(seed)
    written = WRITERS[format](random, random.randint(1, 40))
    data = written.data
    if seed % 2:
        pack, cut = random.choice(PACKERS), random.randrange(len(data))
        data = pack(data[:cut]) + pack(data[cut:])
    result = read(data, **written.settings)
    assert (result.filtered, result.rejected) == ({}, {})
    if "salt" in written.settings:
        assert numbered(result.meaning) == numbered(written.events)
    elif written.settings.get("format") == "ga4":  # whose ids are made up
        assert [(*event[:-1], None) for event in result.meaning] == written.events
    else:
        assert result.meaning == written.events
    assert result.column("line") == sorted(result.column("line"))


@pytest.mark.parametrize("format", WRITERS)
def test_random_events_are_read_back_equal(format):
    for seed in range(30):
        check_round_trip(format, seed)


@pytest.mark.parametrize("format", WRITERS)
def test_block_and_batch_edges_change_nothing(format, small_blocks):
    for seed in range(30, 36):
        check_round_trip(format, seed)


def mutated(random, data):
    data = bytearray(data)
    for _ in range(random.choice([1, 1, 3, 10])):
        start = random.randrange(len(data) + 1)
        stop = start + random.choice([0, 1, 1, 5, 40, len(data)])
        data[start:stop] = random.choice(
            [b"", random.choice(INSERTS), random.randbytes(1), data[start // 2 : start]]
        )
    return bytes(data)


def check_mutation(format, seed):
    """Whether anything was noticed."""
    random = Random(seed)
    written = WRITERS[format](random, 8)
    data = random.choice(PACKERS)(written.data) if seed % 10 == 0 else written.data
    try:
        result = read(mutated(random, data), zone="Europe/Paris", **written.settings)
    except UnreadableLogError as error:
        assert "\n" not in str(error)
        return True
    kept = [line for line, part in result.columns("line", "part") if part == 0]
    lines = [*kept, *result.filtered, *result.rejected]
    assert len(lines) == len(set(lines)), "a row has two fates"
    return bool(result.rejected)


@pytest.mark.parametrize("format", WRITERS)
def test_a_mutated_file_gives_rejected_rows_or_a_clear_error(format):
    assert sum(check_mutation(format, seed) for seed in range(120)) > 30


@pytest.mark.parametrize("format", WRITERS)
def test_an_empty_file_has_no_rows(format):
    assert read(b"", format=format) == read(gzip.compress(b""), format=format)
    assert not read(b"", format=format).events
