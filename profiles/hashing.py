"""Which part of the profiles a user is in."""

import numpy as np
import pyarrow as pa

from clickstream.blocks import Ints, hash_names


def parts_of(users: pa.StringArray, partitions: int) -> Ints:
    """Lamping and Veach's jump consistent hash.

    A user is in the same part every night. One more partition takes a fair share of the users of
    every other, and no one else moves.
    """
    keys = hash_names(users)
    parts = np.zeros(len(keys), np.int64)
    moving = np.arange(len(keys))
    while len(moving):
        keys = keys * np.uint64(2862933555777941757) + np.uint64(1)
        jumps = (parts[moving] + 1) * (2.0**31 / ((keys >> np.uint64(33)) + np.uint64(1)))
        lands = jumps < partitions
        moving, keys = moving[lands], keys[lands]
        parts[moving] = jumps[lands]
    return parts
