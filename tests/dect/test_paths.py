import random

import pytest

from dect.paths import Paths, Sieve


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


@pytest.mark.parametrize(("names", "longest"), [(2, 1), (3, 4), (3000, 17)])
def test_a_sieve_finds_paths_and_contexts_as_a_search_of_lists_does(names, longest):
    rng = random.Random(names)
    steps = [None, *map(str, range(names))]
    ours = [rng.choices(steps, k=rng.randint(1, longest)) for _ in range(100)]
    near = [[*path[:-1], rng.choice([*steps, "new"])] for path in ours] + [["new", *path] for path in ours]
    sieve = Sieve(Paths.of(ours))
    contexts = [path[:-1] for path in ours]
    for others in ours + near, [path[-1:] for path in ours], []:
        rows, context_rows = sieve.find(Paths.of(others))
        assert rows.tolist() == [ours.index(path) if path in ours else -1 for path in others]
        assert context_rows.tolist() == [
            sieve.context_of[contexts.index(path[:-1])] if path[:-1] in contexts else -1 for path in others
        ]


@pytest.mark.parametrize("key", [len, str])
def test_paths_come_back_from_arrow_in_any_order(key):
    paths = sorted([["a"], [None, "b", "a"], ["c"], ["b", "a", None], ["a", "b", "c", "a", "b"]], key=key)
    assert Paths.from_arrow(Paths.of(paths).to_arrow()).to_arrow().to_pylist() == paths
