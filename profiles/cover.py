"""Which stored profiles to read for a period."""

from bisect import bisect_right
from collections.abc import Collection, Iterable

_Cost = tuple[int, tuple[int, ...], int]


def cover(days: Iterable[int], stored: Collection[range]) -> list[range]:
    """The fewest stored spans that hold all of `days`: larger ones first, then with least overlap.

    Every day must be in some span.

    >>> cover(range(3, 12), [range(1, 8), range(5, 12), *(range(d, d + 1) for d in range(1, 12))])
    [range(1, 8), range(5, 12)]
    """
    wanted = sorted(days)
    # The best cover of the first n wanted days, for each n that some cover ends at.
    best: dict[int, tuple[_Cost, list[range]]] = {0: ((0, (), 0), [])}
    for covered, day in enumerate(wanted):
        if covered not in best:
            continue
        (count, sizes, overlap), spans = best[covered]
        for span in stored:
            if day in span:
                twice = covered - bisect_right(wanted, span.start - 1)
                cost = (count + 1, tuple(sorted((*sizes, -len(span)))), overlap + twice)
                reached = bisect_right(wanted, span[-1])
                if reached not in best or cost < best[reached][0]:
                    best[reached] = (cost, [*spans, span])
    return best[len(wanted)][1]
