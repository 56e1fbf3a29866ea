import numpy as np
import pyarrow as pa
import pytest
from xxhash import xxh3_64_intdigest

from profiles.hashing import parts_of

USERS = pa.array([f"user-{number}" for number in range(40_000)])


def jump(key, buckets):
    bucket, following = -1, 0
    while following < buckets:
        bucket, key = following, (key * 2862933555777941757 + 1) % 2**64
        following = int((bucket + 1) * (2**31 / ((key >> 33) + 1)))
    return bucket


def test_it_is_the_jump_hash_so_stored_parts_stay_right():
    users = USERS[:300]
    assert parts_of(users, 16).tolist() == [
        jump(xxh3_64_intdigest(u.encode()), 16) for u in users.to_pylist()
    ]


@pytest.mark.parametrize("partitions", [1, 4, 16])
def test_one_more_partition_takes_a_fair_share_and_moves_no_one_else(partitions):
    before, after = parts_of(USERS, partitions), parts_of(USERS, partitions + 1)
    assert set(after[before != after]) == {partitions}
    assert np.bincount(after) / len(USERS) == pytest.approx(1 / (partitions + 1), rel=0.08)
