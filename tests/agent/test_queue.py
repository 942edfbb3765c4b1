"""The queue that batches concurrent callers."""

import threading

import pytest

from lampwright import InputError, LampwrightError
from lampwright.agent.executors.queue import Batch, BatchQueue, Job


class Doubling:
    def __init__(self, fault=None):
        self.batches, self.threads, self._fault = [], set(), fault

    def __call__(self, jobs, _):
        self.batches.append(given := [job.given for job in jobs])
        self.threads.add(threading.current_thread())
        if 0 in given:
            raise self._fault
        return [2 * number for number in given]


def submitted(queue, batch, *numbers):
    return [queue.submit(Job(batch, number)).outcome for number in numbers]


def test_jobs_of_one_kind_share_batches_on_the_waiting_callers_thread():
    queue, work = BatchQueue(), Doubling()
    outcomes = submitted(queue, Batch(work, "a", 2), 1) + submitted(queue, Batch(work, "b"), 2)
    outcomes += submitted(queue, Batch(work, "a", 2), 3, 4, 5)
    outcomes[3].cancel()
    assert queue.work_until(outcomes[-1]) == 10
    assert (work.batches, work.threads) == ([[1, 3], [2], [5]], {threading.current_thread()})


def test_one_callers_bad_input_fails_no_other():
    queue = BatchQueue()
    good, bad = submitted(queue, Batch(Doubling(InputError("bad"))), 1, 0)
    with pytest.raises(InputError):
        queue.work_until(bad)
    assert good.result() == 2


def test_an_outage_is_not_waited_out_again_for_each_caller():
    queue, work = BatchQueue(), Doubling(LampwrightError("down"))
    for outcome in submitted(queue, Batch(work), 1, 0):
        with pytest.raises(LampwrightError, match="down"):
            queue.work_until(outcome)
    assert work.batches == [[1, 0]]


def test_after_ctrl_c_on_one_caller_another_takes_up_the_rest():
    queue, work = BatchQueue(), Doubling(KeyboardInterrupt())
    interrupted, other = submitted(queue, Batch(work), 0, 1)
    with pytest.raises(KeyboardInterrupt):
        queue.work_until(interrupted)
    assert (queue.work_until(other), work.batches) == (2, [[0, 1], [1]])
