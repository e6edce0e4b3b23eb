"""The options of `analyze`, for the functions that hand them on."""

from typing import TypedDict

from bettilens.capturing.layout import Pool
from bettilens.capturing.selection import Layers
from bettilens.capturing.tokens import Tokens
from bettilens.results.metadata import Metadata


class StudyOptions(TypedDict, total=False):
    """All but `n_jobs`, which a study spends on its runs."""

    layers: Layers
    pool: Pool | None
    tokens: Tokens
    metadata: Metadata
    maxdim: int
    metric: str
    scale: float | None
    max_points: int | None
    batch_size: int | None
    batch_axis: int | None
    memory: float
    sketch_width: int
    seed: int


class Options(StudyOptions, total=False):
    """Every option of `analyze`, which describes them."""

    n_jobs: int | None
