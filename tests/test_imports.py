"""Imports point down the layers and never up, and what is heavy loads only when it is needed."""

import ast
import re
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import bayes_contour

ROOT = Path(bayes_contour.__file__).parent
LAYERS = """errors,arrays,caches,progress compiling,parallel io copula,contour datasets bayes,storage estimators
regression analysis report workflows cli __main__"""
CONTOUR_LAYERS = "small_matrices,peaks,geometry planar model search joint record fit posterior design"
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(ROOT.rglob("*.py"))
}


def imports(name):
    """The modules that one imports, anywhere in it."""
    for node in ast.walk(ast.parse(MODULES[name].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            for whole, alias in ((f"{node.module}.{alias.name}", alias) for alias in node.names):
                assert node.module != "bayes_contour" or whole in MODULES or alias.name == "__version__", whole
                yield whole if whole in MODULES else node.module


GRAPH = {name: set(imports(name)) for name in MODULES}


@pytest.mark.parametrize(
    ("package", "layers"), [("bayes_contour.", LAYERS), ("bayes_contour.contour.", CONTOUR_LAYERS)]
)
def test_imports_point_down(package, layers):
    height = {name: height for height, layer in enumerate(layers.split()) for name in layer.split(",")}
    for name, used in GRAPH.items():
        for other in used:
            if name.startswith(package) and other.startswith(package):
                upper, lower = (own.removeprefix(package).split(".")[0] for own in (name, other))
                assert upper == lower or height[lower] < height[upper], f"{name} imports {other}"


def test_there_is_no_circle():
    assert set(TopologicalSorter(GRAPH).static_order()) >= set(MODULES)


def test_no_module_reaches_round_the_layers_by_name():
    assert {name for name, used in GRAPH.items() if "importlib" in used} == {"bayes_contour"}


def test_only_bayes_imports_pymc():
    users = {
        name for name, used in GRAPH.items() if any(o.startswith(("pymc", "pytensor", "arviz", "nutpie")) for o in used)
    }
    assert {name.split(".")[1] for name in users} == {"bayes"}


def loaded_by(code):
    script = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules, file=sys.stderr)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr.split()
    )


def test_help_loads_nothing_heavy():
    loaded = loaded_by("from bayes_contour.cli import main; main(['fit', '--help'])")
    assert "typer" in loaded
    assert not loaded & {"numpy", "pandas", "matplotlib", "numba", "pymc"}


def test_point_fits_and_their_reports_do_not_load_pymc():
    modules = ", ".join(f"bayes_contour.workflows.{path.stem}" for path in (ROOT / "workflows").glob("[a-z]*.py"))
    loaded = loaded_by(f"import {modules}, bayes_contour.report.plot")
    assert "matplotlib" in loaded
    assert not loaded & {"pymc", "pytensor", "arviz"}


def test_no_folder_holds_more_than_twenty_files():
    counts = Counter(path.parent for path in MODULES.values())
    assert not {folder: count for folder, count in counts.items() if count > 20}


def test_no_two_classes_have_one_name():
    texts = (path.read_text("utf-8") for path in MODULES.values())
    counts = Counter(name for text in texts for name in re.findall(r"^class (\w+)", text, re.MULTILINE))
    assert not [name for name, count in counts.items() if count > 1]


def test_the_reference_shares_no_code_with_what_it_checks():
    reference = "bayes_contour.contour.model.reference"
    assert not [name for name in GRAPH[reference] if name.startswith("bayes_contour")]
    assert not [name for name, used in GRAPH.items() if reference in used]


def test_the_geometry_the_model_and_the_posterior_keep_clear_of_complex_points():
    layers = tuple(f"bayes_contour.contour.{layer}" for layer in ("geometry", "model", "posterior", "record"))
    planar = {name for name, used in GRAPH.items() if "bayes_contour.contour.planar" in used}
    assert planar and not [name for name in planar if name.startswith(layers)]
