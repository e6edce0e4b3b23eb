"""What the user knows about each row besides its class, as plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from bettilens._util.checks import as_array
from bettilens._util.equality import SameData

if TYPE_CHECKING:
    import pandas as pd

Metadata: TypeAlias = "Mapping[str, Any] | pd.DataFrame | None"

_EXACT = 2**53  # float64 holds the whole numbers up to here


@dataclass(frozen=True, eq=False, repr=False)
class Column(SameData):
    """One variable, with a value for each row that was read.

    Attributes:
        values: Float64, and NaN where one is missing. With `names`, positions among those.
        names: The categories, or nothing if the variable is a number.
    """

    values: np.ndarray
    names: tuple[str, ...] = ()

    @property
    def whole(self) -> bool:
        """Whether every value that is there is a whole number."""
        there = self.values[~np.isnan(self.values)]
        return bool(((there == there.round()) & (np.abs(there) <= _EXACT)).all())

    def at(self, rows: np.ndarray) -> "Column":
        return Column(self.values[rows], self.names)

    def to_pandas(self) -> "pd.Categorical | np.ndarray":
        import pandas as pd

        if self.names:
            codes = np.nan_to_num(self.values, nan=-1).astype(np.int64)
            return pd.Categorical.from_codes(codes, list(self.names))
        complete = self.whole and not np.isnan(self.values).any()
        return self.values.astype(np.int64 if complete else np.float64)


def named_values(metadata: Metadata) -> dict[str, Any]:
    """The columns of a data frame or mapping, as they are."""
    if metadata is None:
        return {}
    if not isinstance(metadata, Mapping) and not hasattr(metadata, "columns"):
        raise TypeError(
            "metadata must be a DataFrame, or map names to a value for each row, as in "
            f"{{'source': sources}}; got {type(metadata).__name__}"
        )
    names = list(metadata if isinstance(metadata, Mapping) else metadata.columns)
    if len(set(map(str, names))) < len(names):
        raise ValueError(f"the columns of metadata need distinct names; got {names}")
    return {str(name): metadata[name] for name in names}


def as_column(name: str, data: Any, n: int) -> Column:
    """Numbers stay numbers, and all else becomes categories. Values go by position."""
    import pandas as pd

    if not isinstance(data, pd.Series | pd.Index | pd.Categorical):
        # As objects, so that numpy does not spell a NaN among text as "nan".
        data = np.array(data, object) if isinstance(data, list | tuple) else as_array(data)
        data = data[:, 0] if data.shape[1:] == (1,) else data
    if data.shape != (n,):
        raise ValueError(
            f"metadata {name!r} needs one value for each of the {n} rows; its shape is {data.shape}"
        )
    values = pd.Series(data)
    if values.dtype == object:
        values = values.map(_plain)
    kind = values.dtype.kind
    if kind == "f" or (kind in "iu" and values.dropna().between(-_EXACT, _EXACT).all()):
        numbers = values.to_numpy(np.float64, copy=True, na_value=np.nan)
        return Column(np.where(np.isfinite(numbers), numbers, np.nan))
    codes, names = pd.factorize(values.astype(object).map(_text, na_action="ignore"), sort=True)
    return Column(np.where(codes < 0, np.nan, codes), tuple(names))


def _plain(value: Any) -> Any:
    """The number in a tensor or array of one, as a dataset's items often are."""
    return value.item() if getattr(value, "shape", None) == () else value


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
