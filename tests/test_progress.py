"""Progress shows only when someone is watching and waiting."""

import time

import pytest

from bayes_contour import progress


@pytest.mark.parametrize(
    ("terminal", "patience", "shown"), [(True, 0.0, True), (True, 60.0, False), (False, 0.0, False)]
)
def test_a_step_shows_in_a_terminal_after_a_wait(terminal, patience, shown, monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1" if terminal else "0")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "PATIENCE", patience)
    with progress.step("Outer [b]"), progress.step("Inner", total=4) as advance:
        advance(2)
        time.sleep(0.6)
    out, err = capsys.readouterr()
    assert not out
    assert all(text in err for text in ("Outer [b]", "Inner", "50%")) if shown else not err
