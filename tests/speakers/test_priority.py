import threading

from raygen.speakers.priority import RANK, PriorityPool


def test_waiting_work_runs_by_rank_and_then_in_order():
    done, started, all_submitted = [], threading.Event(), threading.Event()
    with PriorityPool(1) as pool:
        pool.submit(lambda: (started.set(), all_submitted.wait()))
        started.wait()
        for rank, name in [(2, "c"), (1, "a"), (2, "d"), (1, "b")]:
            token = RANK.set(rank)
            pool.submit(done.append, name)
            RANK.reset(token)
        all_submitted.set()
    assert done == ["a", "b", "c", "d"]
