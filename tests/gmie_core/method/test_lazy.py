from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from gmie_core.method.lazy import lazy


def test_two_instances_compute_at_the_same_time_and_each_only_once():
    meeting = Barrier(2, timeout=10)

    class Fold:
        @lazy
        def place(self):
            return meeting.wait()

    folds = [Fold(), Fold()]
    with ThreadPoolExecutor(2) as pool:
        places = list(pool.map(lambda fold: fold.place, folds))
    assert sorted(places) == [0, 1]
    assert [fold.place for fold in folds] == places
