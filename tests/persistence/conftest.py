import numpy as np
import pytest


@pytest.fixture
def planned(monkeypatch):
    """Small clouds then go to the kernel that plans its visits, as large ones do."""
    monkeypatch.setattr("bettilens.persistence.kernel.dense._PLANNING_EDGES", -np.inf)
