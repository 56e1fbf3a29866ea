"""Who is held out.

Each person draws one number for a campaign, and is held out while it is under the campaign's share. So
nobody changes arm from night to night, and a larger hold-out contains a smaller one.
"""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickstream.blocks import hash_names, mix, whole
from targeting.matrices import Floats

# The ids that these users go by now: a device that has since signed in is its account.
Heirs = Callable[[pa.StringArray], pa.StringArray]


def unlinked(ids: pa.StringArray) -> pa.StringArray:
    """The `Heirs` where no source has accounts."""
    return ids


def own_draws(campaign: str, users: pa.StringArray) -> Floats:
    """From 0 to 1. A change to this would move users between the arms of running campaigns."""
    salt = mix(hash_names(pa.array([campaign])))
    return (mix(hash_names(users) ^ salt) >> np.uint64(40)) / 2.0**24


def inherited_draws(
    campaign: str, users: pa.StringArray, earlier: Iterable[pa.Table], heirs: Heirs
) -> Floats:
    """Each user's draw is that of whichever of the person's ids was chosen first, the least in a tie.

    `earlier` has the `user` and `draw` of all who were chosen before, publication by publication.
    """
    persons, draws = heirs(users), np.full(len(users), np.nan)
    tonight = pa.table({"user": users, "draw": own_draws(campaign, users)})
    for tables in earlier, [tonight]:
        for chosen in (each.sort_by("user") for each in tables):
            first = pc.index_in(persons, heirs(whole(chosen["user"])))
            np.copyto(draws, chosen["draw"].take(first).to_numpy(), where=np.isnan(draws))
    return draws
