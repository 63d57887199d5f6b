"""Reaching a Dask scheduler. Dask is an extra, and is imported only when it is needed."""

from typing import Any

from tableleak.errors import InputError


def load_dask() -> Any:
    try:
        import distributed
    except ImportError:
        raise InputError(
            "Benchmarks and --scheduler need Dask. "
            'In a clone of tableleak, run: pip install ".[benchmark]"'
        ) from None
    return distributed


def connect(address: Any) -> Any:
    """A client of the scheduler at an address, or of a cluster object. The caller closes it."""
    dask = load_dask()
    try:
        return dask.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {address}. Give an address such as tcp://host:8786."
        ) from None
