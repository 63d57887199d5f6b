"""Telling whoever listens what long work is doing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float | None], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def announce(step: str, done: float | None = None) -> None:
    """Name the step that starts now, and the share of the whole that is done, if known."""
    if listener := _listener.get():
        listener(step, done)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
