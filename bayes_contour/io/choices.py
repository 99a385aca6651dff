"""What a reader chose for itself, such as a column or a sheet. The command prints it; Python users can log it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_LOG = logging.getLogger("bayes_contour.io")


def chose(sentence: str) -> None:
    """Record a choice. A sentence that names no file is said once for a whole folder."""
    _LOG.info(sentence)


@contextmanager
def telling(tell: Callable[[str], None]) -> Iterator[None]:
    """Pass on each distinct choice that is made inside the block."""
    told: set[str] = set()

    def pass_on(record: logging.LogRecord) -> bool:
        if record.msg not in told:
            told.add(record.msg)
            tell(record.msg)
        return False

    level = _LOG.level
    _LOG.setLevel(logging.INFO)
    _LOG.addFilter(pass_on)
    try:
        yield
    finally:
        _LOG.removeFilter(pass_on)
        _LOG.setLevel(level)
