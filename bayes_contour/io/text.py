"""Text files, and the numbers written in them."""

import re
from pathlib import Path

from charset_normalizer import from_bytes

from bayes_contour.errors import InputError

MAX_TEXT_BYTES = 500_000_000
NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?")  # with a decimal point or comma


def read_lines(path: Path) -> list[str]:
    """The lines of a UTF-8, UTF-16 or Windows-1252 file."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(
            f"{path}: it is larger than the limit of {MAX_TEXT_BYTES // 10**6} MB for a text file."
        )
    text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()
    if text is None or "\0" in str(text):
        raise InputError(f"{path}: it is not a text file. Save a spreadsheet as CSV (UTF-8).")
    return str(text).rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n").split("\n")


def to_number(token: str) -> float:
    """The value of a token that matches NUMBER."""
    return float(token.replace(",", "."))
