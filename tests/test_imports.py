"""Imports point down the layers and never up, and what is heavy loads only when it is needed."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import bayes_contour

ROOT = Path(bayes_contour.__file__).parent
LAYERS = """errors,arrays,progress compiling,parallel io copula,contour datasets bayes estimators analysis report workflows cli
__main__"""
HEIGHT = {name: height for height, layer in enumerate(LAYERS.split()) for name in layer.split(",")}
MODULES = [path.relative_to(ROOT) for path in sorted(ROOT.rglob("*.py")) if path != ROOT / "__init__.py"]


def imports(node, function=None):
    """Yield the dotted parts of each import, and the function that it is in."""
    if isinstance(node, ast.Import):
        yield from ((alias.name.split("."), function) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert node.level == 0, "imports are absolute"
        yield from (([*node.module.split("."), alias.name], function) for alias in node.names)
    elif not (isinstance(node, ast.If) and "TYPE_CHECKING" in ast.dump(node.test)):
        for child in ast.iter_child_nodes(node):
            yield from imports(child, node.name if isinstance(node, ast.FunctionDef) else function)


@pytest.mark.parametrize("module", MODULES, ids=str)
def test_imports_point_down(module):
    layer = module.parts[0].removesuffix(".py")
    for parts, _ in imports(ast.parse((ROOT / module).read_text(encoding="utf-8"))):
        assert layer == "bayes" or not parts[0].startswith(("pymc", "pytensor", "arviz", "nutpie"))
        if parts[0] != "bayes_contour" or parts[1:2] in ([layer], ["__version__"]):
            continue
        assert HEIGHT[parts[1]] < HEIGHT[layer], ".".join(parts)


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
