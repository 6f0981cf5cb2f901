import numpy as np

from napari_histo_anomaly.slide.pyramid.cache import TileCache


def made_tiles(sizes, order):
    cache, made = TileCache(budget_bytes=35_000), []
    for col in order:
        cache.get((0, col, 0), lambda col=col: made.append(col) or np.zeros(sizes[col], np.uint8))
    return made


def test_the_tile_unused_for_longest_makes_room():
    assert made_tiles([10_000] * 4, order=[0, 1, 2, 0, 3, 0, 2, 1]) == [0, 1, 2, 3, 1]


def test_a_tile_larger_than_the_budget_is_still_kept():
    assert made_tiles([100_000, 1000], order=[0, 1, 0, 1]) == [0, 1]


def test_making_room_shrinks_the_cache_for_a_while_but_never_drops_a_single_huge_tile():
    def kept(cache, count, size):
        made = []
        for index in [*range(count), *reversed(range(count))]:
            cache.get((size, index, 0), lambda: made.append(1) or np.empty(size, np.uint8))
        return 2 * count - len(made)

    cache = TileCache(budget_bytes=100_000)
    with cache.making_room(50_000):
        assert kept(cache, 20, 9_500) == 5
    assert kept(cache, 20, 9_499) == 10
    with cache.making_room(10**9):
        assert kept(cache, 1, 10**6) == 1
