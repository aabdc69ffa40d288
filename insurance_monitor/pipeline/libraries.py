"""How libraries share the cores.

Great Expectations and Evidently take seconds to import, so a command does that in a second process.
"""

import gc
import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

T = TypeVar("T")
_worker: ContextVar[tuple[ThreadPoolExecutor, Connection] | None] = ContextVar("worker", default=None)


@contextmanager
def second_process() -> Iterator[None]:
    """Within this, ``submit`` runs its function in a process that starts importing at once.

    A process pool would make a command that fails early wait for the imports.
    """
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=_serve, args=(theirs,), daemon=True)
    process.start()
    theirs.close()
    with ThreadPoolExecutor(1) as queue:
        token = _worker.set((queue, ours))
        try:
            yield
        finally:
            _worker.reset(token)
            process.kill()  # it holds no state
            process.join()


def one_blas_thread() -> AbstractContextManager[object]:
    """Our matrices are small, and idle BLAS threads spin on the cores that other work needs."""
    return threadpool_limits(1, "blas")


def submit(function: Callable[..., T], *arguments: Any) -> Future[T]:
    if worker := _worker.get():
        return worker[0].submit(_ask, worker[1], function, arguments)
    done: Future[T] = Future()
    done.set_result(function(*arguments))
    return done


def awaited(future: Future[T]) -> T:
    """Any wait is spent on imports that this process will need later."""
    for name in ("scipy.optimize", "matplotlib.figure"):
        if not future.done():
            import_module(name)
    return future.result()


def _ask(pipe: Connection, function: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    pipe.send((function, arguments))
    result, error = pipe.recv()
    if error:
        raise error
    return result


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # standard output belongs to the command's JSON
    gc.disable()  # importing makes no garbage, and looking for it takes a fifth of the time
    upcoming = ["great_expectations", "evidently.presets"]
    with suppress(EOFError, OSError):  # the command has gone
        while True:
            if upcoming:
                import_module(upcoming.pop(0))
                gc.freeze()
            else:
                gc.enable()
            function, arguments = pipe.recv()
            try:
                pipe.send((function(*arguments), None))
            except Exception as error:
                pipe.send((None, error))
