"""A phylogeny, from Newick or NEXUS."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from io import StringIO
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from bayes_contour.arrays import Floats, Indices
from bayes_contour.errors import InputError, ResultWarning
from bayes_contour.io.text import read_lines

MAX_TREE_BYTES = 20_000_000
MAX_TIPS = 50_000


@dataclass(frozen=True)
class Tree:
    """Nodes in an order that puts each after its parent. The first is the root."""

    parents: Indices  # -1 for the root
    lengths: Floats  # of the branch above each node
    labels: list[str]  # "" for a node that is no tip

    def tips(self, names: Sequence[object]) -> Indices:
        """The node of each name, or -1. Letter case, and spaces for underscores, make no difference."""
        nodes = {_plainly(label): node for node, label in enumerate(self.labels) if label}
        return np.array([nodes.get(_plainly(name), -1) for name in names], dtype=int)

    def paths(self, tips: Indices) -> tuple[Indices, np.ndarray]:
        """The nodes on the way to some tips, in order, and for each tip a flag for those on its way."""
        ways = []
        for tip in tips:
            ways.append([tip])
            while (parent := self.parents[ways[-1][-1]]) >= 0:
                ways[-1].append(parent)
        nodes = np.unique(np.concatenate(ways))
        return nodes, np.array([np.isin(nodes, way) for way in ways])

    def shared_lengths(self, tips: Indices) -> Floats:
        """For each pair of tips, the length that they share below the common ancestor of them all."""
        nodes, on_way = self.paths(tips)
        return (on_way * (self.lengths[nodes] * ~on_way.all(axis=0))) @ on_way.T.astype(float)


def read_tree(source: str | PathLike[str]) -> Tree:
    """Read the first tree of a Newick or NEXUS file, or of such text."""
    if isinstance(source, str) and source.lstrip().upper().startswith(("(", "[", "#NEXUS")) and ")" in source:
        where, text = "The tree", source
    elif isinstance(source, str | PathLike):
        where, path = str(source), Path(source)
        if path.is_file() and path.stat().st_size > MAX_TREE_BYTES:
            raise InputError(f"{path}: it is larger than the limit of {MAX_TREE_BYTES // 10**6} MB for a tree.")
        text = "\n".join(read_lines(path))
    else:
        raise InputError("tree must be the path of a Newick or NEXUS file, or such text.")
    first_tree = re.sub(r"\[[^\[\]]*\]", "", text).split(";")
    if len(text) > MAX_TREE_BYTES or max(part.count(",") for part in first_tree) >= MAX_TIPS:
        raise InputError(f"{where}: it has more tips than the limit of {MAX_TIPS:,}. Prune it to your species.")

    nodes = list(_parse(text.strip(), where).preorder_node_iter())
    numbers = {id(node): k for k, node in enumerate(nodes)}
    labels = [node.taxon.label if node.is_leaf() and node.taxon else "" for node in nodes]
    if len(nodes) < 3:
        raise InputError(f"{where}: it holds no tree. A tree in Newick looks like ((a:1,b:1):1,c:2);")
    if repeated := [name for name, count in Counter(map(_plainly, filter(None, labels))).items() if count > 1]:
        raise InputError(f"{where}: these tips appear twice: {', '.join(repeated[:10])}.")
    lengths = np.array([0, *(node.edge.length for node in nodes[1:])], dtype=float)
    if np.isnan(lengths[1:]).all():
        message = f"{where}: it has no branch lengths, so every branch was given the same."
        warnings.warn(message, ResultWarning, stacklevel=3)
        lengths[1:] = 1
    if len(bad := np.flatnonzero(~(np.isfinite(lengths) & (lengths >= 0)))):
        tip = next((label for label in labels[bad[0] :] if label), "a tip")
        raise InputError(f"{where}: a branch that leads to {tip} has a missing or negative length.")
    return Tree(np.array([numbers.get(id(node.parent_node), -1) for node in nodes]), lengths, labels)


def _parse(text: str, where: str) -> Any:
    import dendropy

    schema = "nexus" if text.upper().startswith("#NEXUS") else "newick"
    stream = StringIO(text if text.endswith(";") or schema == "nexus" else f"{text};")
    try:
        trees = list(islice(dendropy.Tree.yield_from_files([stream], schema, preserve_underscores=True), 2))
    except RecursionError:
        raise InputError(f"{where}: the tree is nested too deeply to read. Prune it to your species.") from None
    except Exception as error:  # DendroPy reports bad text in many ways
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{where}: it cannot be read as a tree in Newick or NEXUS. {cause}") from None
    if not trees:
        raise InputError(f"{where}: it holds no tree.")
    if len(trees) > 1:
        warnings.warn(f"{where}: it holds several trees, and the first was used.", ResultWarning, stacklevel=4)
    return trees[0]


def _plainly(name: object) -> str:
    return "_".join(str(name).replace("_", " ").casefold().split())
