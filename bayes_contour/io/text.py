"""Text files, and the numbers written in them."""

import re
from pathlib import Path

from bs4 import UnicodeDammit

from bayes_contour.errors import InputError

MAX_TEXT_BYTES = 500_000_000
NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?")  # with a decimal point or comma


def read_lines(path: Path) -> list[str]:
    """The lines of a UTF-8, UTF-16 or Windows-1252 file."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path}: it is larger than the limit of {MAX_TEXT_BYTES // 10**6} MB for a text file.")
    data = path.read_bytes() or b"\n"
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path}: it is not a text file. Save a spreadsheet as CSV (UTF-8).")
    return text.rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n").split("\n")


def to_number(token: str) -> float:
    """The value of a token that matches NUMBER."""
    return float(token.replace(",", "."))
