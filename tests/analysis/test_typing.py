"""What an editor sees of `analyze`."""

from pathlib import Path

import pytest

import bettilens as bl

SCRIPT = """
import bettilens as bl
reveal_type(bl.analyze(model, x, maxdim=2))
bl.analyze(model, x, max_dim=2)
"""
# Only the modules on the way to `analyze` are read. With torch it would take half a minute.
CONFIG = """
[mypy]
follow_imports = skip
ignore_missing_imports = True
cache_dir = {folder}
mypy_path = {source}
[mypy-bettilens,bettilens.analysis.model,bettilens.results.report]
follow_imports = silent
[mypy-numpy.*,torch.*]
follow_imports_for_stubs = True
"""


def test_mypy_catches_a_misspelt_option(tmp_path):
    mypy = pytest.importorskip("mypy.api")
    config = tmp_path / "mypy.ini"
    config.write_text(CONFIG.format(folder=tmp_path, source=Path(bl.__file__).parents[1]))
    said, _, _ = mypy.run(["--config-file", str(config), "-c", f"model = x = object(){SCRIPT}"])
    assert 'Revealed type is "bettilens.results.report.Report"' in said
    assert 'Unexpected keyword argument "max_dim" for "analyze"; did you mean "maxdim"?' in said
    assert "Found 1 error" in said
