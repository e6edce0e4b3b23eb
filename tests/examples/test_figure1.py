import runpy
from pathlib import Path


def test_the_splits_that_jump_cut_and_the_smooth_one_stretches(tmp_path, capsys):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "figure1.py"))
    example["main"](["--points", "400", "--out", str(tmp_path)])
    results = [
        line.split(" -> ")[1] for line in capsys.readouterr().out.splitlines() if " -> " in line
    ]
    # The outer circle's fourth piece is a speck, at the corner where both units jump.
    assert results == [*["(4, 0), cut"] * 2, *["(1, 1), stretch"] * 2, *["(4, 0), cut"] * 2]
    assert (tmp_path / "figure1.png").read_bytes().startswith(b"\x89PNG")
