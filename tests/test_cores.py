"""Threads follow the load and a container's limit, and the caller gets its own numbers back."""

import os
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import threadpoolctl
import torch

import latentune as lt
from latentune import cores
from latentune.messages import Task
from latentune.metrics import predictors


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    if psutil.cpu_count() < 2:
        pytest.skip("needs two cores")
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr(cores, "SECONDS_WATCHED", 0.3)
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


@pytest.fixture
def with_free_cores(monkeypatch):
    """The threads at each update of a task, and its notices, if so many cores were free in the second before each."""

    def run(*free):
        readings = (cores.Reading(second - 100, sum(free[:second])) for second in range(len(free) + 1))
        monkeypatch.setattr(cores.Reading, "now", lambda: next(readings))
        events = []
        with lt.listening(events.append), Task("Work") as task:
            threads = [torch.get_num_threads()]
            for _ in free[1:]:
                task.update(0.5)
                threads.append(torch.get_num_threads())
        return threads, [event.message for event in events if isinstance(event, lt.Notice)]

    return run


def test_threads_give_way_and_come_back_with_one_notice(with_free_cores):
    threads, notices = with_free_cores(1.8, 1.3, 1.0, 16, 0.1)
    assert threads == [2, 1, 1, 2, 1]
    assert len(notices) == 1 and "OMP_NUM_THREADS" in notices[0]
    assert torch.get_num_threads() == 2


def test_our_own_workers_are_not_taken_for_other_programs(monkeypatch):
    monkeypatch.setattr(cores, "SECONDS_WATCHED", 0)
    monkeypatch.setattr(cores.Reading, "free_cores_since", lambda *_: 0)
    monkeypatch.setattr(predictors, "WORTH_WORKERS", 0)
    factors, events = np.random.default_rng(0).integers(2, size=(40, 2)), []
    with lt.listening(events.append):
        predictors.dci(factors, factors, factors, factors, jobs=2)
    notices = [event.message for event in events if isinstance(event, lt.Notice)]
    assert len(notices) == 1 and notices[0].startswith("DCI")


def test_a_sandbox_that_gives_no_times_keeps_its_threads(monkeypatch):
    zeros = [type(core)(*[0] * len(core)) for core in psutil.cpu_times(percpu=True)]
    monkeypatch.setattr(psutil, "cpu_times", lambda percpu: zeros)
    with Task("Work") as task:
        time.sleep(cores.SECONDS_WATCHED)
        task.update(0.5)
        assert torch.get_num_threads() == 2


def test_a_number_that_the_user_set_is_kept(with_free_cores, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert with_free_cores(1, 0) == ([2, 2], [])


def test_every_library_keeps_to_a_limit_on_the_cores_and_gets_its_threads_back(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # which joblib takes as it does a container's quota
    with threadpoolctl.threadpool_limits(2):
        with Task("Outer"):
            with Task("Inner"):
                pass
            assert {pool["num_threads"] for pool in threadpoolctl.threadpool_info()} == {torch.get_num_threads()} == {1}
        assert {pool["num_threads"] for pool in threadpoolctl.threadpool_info()} == {torch.get_num_threads()} == {2}


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_training_gives_way_to_real_programs(digits):
    usual, threads = os.sched_getaffinity(0), []
    os.sched_setaffinity(0, sorted(usual)[:2])
    busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2)]
    try:
        with cores.shared(), lt.listening(lambda _: threads.append(torch.get_num_threads())):
            time.sleep(cores.SECONDS_WATCHED)
            lt.pretrain(digits, steps=25, device="cpu")
    finally:
        os.sched_setaffinity(0, usual)
        for program in busy:
            program.kill()
            program.wait()
    assert threads[-1] == 1
    assert torch.get_num_threads() == 2
