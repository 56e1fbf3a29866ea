import random

import pytest

from dect.paths import Paths


@pytest.mark.parametrize(("names", "longest"), [(2, 3), (5, 17), (3000, 17)])
def test_find_equals_a_search_of_lists_however_many_words_a_path_takes(names, longest):
    rng = random.Random(names)
    steps = [None, *map(str, range(names))]
    ours = [rng.choices(steps, k=rng.randint(1, longest)) for _ in range(400)]
    near = [[*path[:at], rng.choice([*steps, "new"]), *path[at + 1 :]] for path in ours for at in (0, 2)]
    for wanted in ours + near, [path[-2:] for path in ours], [[None, *path] for path in ours], []:
        expected = [ours.index(path) if path in ours else -1 for path in wanted]
        assert Paths.of(ours).find(Paths.of(wanted)).tolist() == expected
        assert Paths.of([]).find(Paths.of(wanted)).tolist() == [-1] * len(wanted)
