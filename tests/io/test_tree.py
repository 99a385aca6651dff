import numpy as np
import pytest

import bayes_contour as bc
from bayes_contour.io import tree as trees

NEWICK = "((Pan_paniscus:1,'Homo sapiens':2)95:0.5,Gorilla:3):7;"
NEXUS = """#NEXUS
begin trees;
  translate 1 Pan_paniscus, 2 'Homo sapiens', 3 Gorilla;
  tree one = [&R] ((1:1,2[&rate=1,height=2]:2):0.5,3:3);
end;
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", [NEWICK, NEWICK[:-1], f"\n[made by a program]\n{NEWICK}\n\n", NEXUS, NEXUS.lower()])
def test_shared_branch_lengths(text, encoding, tmp_path):
    (tmp_path / "tree").write_text(text, encoding, newline="\r\n")
    for tree in map(trees.read_tree, (tmp_path / "tree", text)):
        tips = tree.tips(["Pan paniscus", "homo_sapiens", "Gorilla"])
        np.testing.assert_allclose(tree.shared_lengths(tips), [[1.5, 0.5, 0], [0.5, 2.5, 0], [0, 0, 3]])
        np.testing.assert_allclose(tree.shared_lengths(tips[:2]), [[1, 0], [0, 2]])


@pytest.mark.parametrize(("text", "message"), [("((a,b),c);", "no branch lengths"), (NEWICK * 2, "several trees")])
def test_what_was_assumed_is_said(text, message):
    with pytest.warns(bc.ResultWarning, match=message):
        trees.read_tree(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no tree"),
        ("specimen,species\na,b", "tree"),
        ("((a:1,b:1):1,c:1", "cannot be read"),
        ("((a:1,b):1,c:1);", "leads to b has a missing"),
        ("((a:1,b:-1):1,c:1);", "negative"),
        ("((a_b:1,'a b':1):1,c:1);", "twice"),
        ("(" + "a," * trees.MAX_TIPS + "b);", "more tips than the limit"),
        ("(" * 20_000 + "a" + ")" * 20_000 + ";", "nested too deeply"),
    ],
    ids=range(8),
)
def test_a_tree_that_cannot_be_used(text, message, tmp_path):
    (tmp_path / "tree.nwk").write_text(text)
    with pytest.raises(bc.InputError, match=f"tree.nwk: .*{message}"):
        trees.read_tree(tmp_path / "tree.nwk")
