"""Seeded fault runs of the real binary, checked against a naive model."""

import time
from collections.abc import Callable

# How long Weir gets for anything that it must do by itself.
PATIENCE_SECONDS = 60.0


class Violation(Exception):
    """Weir broke a promise."""


class WrongAnswer(Violation):
    """Weir served something that the model rules out."""


class HarnessError(Exception):
    """The run could not do what it set out to do, so it proves nothing."""


def wait_until(what: str, holds: Callable[[], object], patience: float = PATIENCE_SECONDS) -> None:
    began = time.monotonic()
    while not holds():
        if (waited := time.monotonic() - began) > patience:
            raise Violation(f"waited {patience:.0f} s in vain until {what}")
        # A long wait must not take the processor from the server that it waits for.
        time.sleep(min(0.01 + waited / 10, 0.1))
