import itertools
import threading

import pytest

from mistakebound.training.read_ahead import THREADS, read_ahead


def test_results_keep_their_order():
    assert list(read_ahead(str, range(200))) == [str(number) for number in range(200)]


def test_errors_come_after_the_results_before_them():
    def numbers():
        yield from (4, 2)
        raise OSError("gone")

    for items, error in ((numbers(), OSError), ([4, 2, 0, 1], ZeroDivisionError)):
        results = read_ahead(lambda number: 8 // number, items)
        assert [next(results), next(results)] == [2, 4]
        with pytest.raises(error):
            next(results)


def test_an_endless_input_is_read_only_a_little_ahead_and_then_let_go():
    taken, before = [], set(threading.enumerate())

    def endless():
        for number in itertools.count():
            taken.append(number)
            yield number

    results = read_ahead(str, endless())
    assert list(itertools.islice(results, 10))[-1] == "9"
    results.close()
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()
    assert len(taken) <= 10 + THREADS + 2
