"""TEMPORARY"""

from contextlib import nullcontext as tuning  # noqa: F401
from typing import Any

from apn_lab.system.devices import ONE_THREAD, precision, tune_process  # noqa: F401


def tuned(model: Any) -> Any:
    return model


def release_memory() -> None:
    pass
