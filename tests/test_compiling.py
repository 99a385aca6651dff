"""A kernel's cache on disk follows what the kernel takes from other files."""

import subprocess
import sys

CALLER = """
from bayes_contour.compiling import kernel
import callee
from constants import OFFSET

@kernel
def outer(x):
    return callee.inner(x) + OFFSET

print(outer(1.0), len(outer.stats.cache_hits))
"""


def test_a_cached_kernel_follows_its_callees_and_constants(tmp_path):
    def run(factor, offset):
        callee = f"from bayes_contour.compiling import kernel\n@kernel\ndef inner(x):\n    return {factor} * x\n"
        (tmp_path / "callee.py").write_text(callee)
        (tmp_path / "constants.py").write_text(f"OFFSET = {offset}")
        command = [sys.executable, "-B", tmp_path / "caller.py"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()

    (tmp_path / "caller.py").write_text(CALLER)
    assert run(2, 0) == ["2.0", "0"]
    assert run(2, 0) == ["2.0", "1"]
    assert run(3, 0) == ["3.0", "0"]
    assert run(3, 10) == ["13.0", "0"]
