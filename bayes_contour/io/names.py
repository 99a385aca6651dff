"""Specimens' names, as users type them into a sheet."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

NAMING = re.compile(  # the heading of a column that names specimens
    r"(specimen|outline|contour|shape|object|individual|sample|image|file|roi|cell|)[ _.]?(id|name|no)?"
)


def match_names(cells: Sequence[str], names: Sequence[str], aliases: Sequence[Sequence[str]] = ()) -> list[str | None]:
    """The specimen that each cell names: exactly, or else as the only one that is loosely the same.

    If no cell names any, each specimen's `aliases` are tried, such as a TPS record's ID= beside its IMAGE=.
    """
    exact, distinct = set(names), set(cells)
    found: dict[str, str | None] = {cell: cell for cell in distinct & exact}
    if others := distinct - exact:
        keys = [_loosely(name) for name in names]
        counts = Counter(keys)
        loose = {key: name for key, name in zip(keys, names, strict=True) if counts[key] == 1 and name not in found}
        found |= {cell: loose.get(_loosely(cell)) for cell in others}
    if aliases and not any(found.values()):
        pairs = {(alias, name) for name, own in zip(names, aliases, strict=True) for alias in own if alias}
        uses = Counter(alias for alias, _ in pairs)
        owners = {alias: name for alias, name in pairs if uses[alias] == 1}
        return [owners.get(alias or "") for alias in match_names(cells, list(owners))]
    return [found[cell] for cell in cells]


def _loosely(name: str) -> str:
    """Without letter case, a folder, a file's extension, or the leading zeros that spreadsheets drop."""
    name = unicodedata.normalize("NFKC", name).casefold()
    name = re.sub(r"^.*[/\\]|\.(png|tiff?|jpe?g|bmp|gif|webp|tps|roi|txt|csv|svg|(geo)?json)$", "", name)
    return name.lstrip("0") or "0" if name.isdigit() else name


def some(names: Sequence[str], most: int) -> str:
    """The first few of a list, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
