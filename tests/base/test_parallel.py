import operator
import os
import subprocess
import sys
from functools import partial

import joblib
import pytest

from skbiofuse.base import InputError, _parallel, parallel_map

SCRIPT = """
import joblib
from skbiofuse.base import parallel_map
with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
    print(list(parallel_map(lambda x: 2 * x, range(4))), end=' ')
    print(list(parallel_map(abs, [-1, 2], local=True)))
"""


def test_the_multiprocessing_backend_runs_closures():
    assert (
        subprocess.check_output([sys.executable, "-c", SCRIPT], text=True)
        == "[0, 2, 4, 6] [1, 2]\n"
    )


@pytest.fixture
def treat_work_as_long(monkeypatch):
    monkeypatch.setattr(_parallel, "_MIN_PROCESS_SECONDS", 0)
    monkeypatch.setattr(_parallel, "_MAX_THREAD_UTILIZATION", float("inf"))
    monkeypatch.setattr(_parallel, "_MAX_PICKLE_BYTES_PER_SECOND", float("inf"))


def call_each(functions, call=operator.call, allow_processes=True):
    return list(parallel_map(call, functions, n_jobs=2, allow_processes=allow_processes))


def test_short_work_stays_on_threads():
    assert set(call_each([os.getpid] * 16)) == {os.getpid()}


@pytest.mark.usefixtures("treat_work_as_long")
def test_long_work_moves_to_processes_in_the_current_directory(tmp_path, monkeypatch):
    assert [pid == os.getpid() for pid in call_each([os.getpid] * 16)] == [True] * 2 + [False] * 14
    monkeypatch.chdir(tmp_path)
    assert set(call_each([os.getcwd] * 16)) == {os.getcwd()}
    assert call_each([partial(abs, -n) for n in range(20)]) == list(range(20))


@pytest.mark.usefixtures("treat_work_as_long")
def test_threads_are_kept_where_processes_are_not_allowed_or_possible(monkeypatch):
    functions, expected = [os.getpid] * 16, {os.getpid()}
    assert set(call_each(functions, allow_processes=False)) == expected
    assert set(call_each(functions, call=lambda function: function())) == expected
    with joblib.parallel_config(backend="threading"):
        assert set(call_each(functions)) == expected
    monkeypatch.setattr(_parallel, "_MAX_PICKLE_BYTES_PER_SECOND", 1)
    assert set(call_each(functions)) == expected


@pytest.mark.usefixtures("treat_work_as_long")
def test_a_failure_in_a_worker_is_repeated_on_threads():
    def check_process(parent_pid):
        if os.getpid() != parent_pid:
            raise InputError("a plugin is missing")
        return 1

    assert call_each([int] * 15 + [partial(check_process, os.getpid())]) == [0] * 15 + [1]
    with pytest.raises(InputError, match="plugin"):
        call_each([int] * 15 + [partial(check_process, -1)])
