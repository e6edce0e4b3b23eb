"""What is known of torch's functions, and how a recorded call is made again on many rows."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from inspect import isfunction
from numbers import Real
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from bettilens.steps.program import Kind

# vmap runs attention one row at a time, and would ask our users to report that to torch.
warnings.filterwarnings(
    "ignore", "There is a performance drop", module=rf"{__name__}|torch\.nn\.functional"
)


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These hand on their first argument's numbers in the same order, in eval mode.
ALIASES = _names(
    """alpha_dropout bfloat16 clone contiguous cpu cuda detach double dropout dropout1d dropout2d
    dropout3d expand expand_as flatten float half ravel reshape reshape_as squeeze to type type_as
    unflatten unsqueeze view view_as"""
)
# These read a tensor's numbers into Python, where they are lost from sight.
ESCAPES = _names("allclose array bool equal float index int item numpy tolist")
JUMPS = _names(
    """ceil eq floor fmod frac ge gt hardshrink heaviside le logical_and logical_not logical_or lt
    masked_fill ne remainder round sgn sign threshold trunc where and or invert"""
)
SWITCHES = JUMPS | _names(
    """abs clamp clamp_max clamp_min clip hardsigmoid hardswish hardtanh leaky_relu maximum minimum
    nan_to_num prelu relu relu6 rrelu softshrink"""
)
ELEMENTWISE = SWITCHES | _names(
    """add addcmul asinh atan celu cos cosh div elu erf exp expm1 gelu lerp log log1p log_sigmoid
    logsigmoid mish mul neg pow reciprocal rdiv rpow rsqrt rsub selu sigmoid silu sin sinh softplus
    softsign sqrt square sub tanh tanhshrink"""
)
PERMUTATIONS = _names(
    "flip movedim permute pixel_shuffle pixel_unshuffle roll swapaxes t transpose"
)
_LINEAR = (ALIASES | PERMUTATIONS) | _names(
    """adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d add avg_pool1d avg_pool2d
    avg_pool3d cat chunk concat concatenate cumsum get getitem hstack index_select interpolate mean
    narrow pad repeat rsub select setitem split stack sub sum unbind unfold"""
)
_PRODUCTS = _names(
    """addmm bmm conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d einsum
    linear matmul mm mul rmatmul"""
)
_CONTINUOUS = (_PRODUCTS | (ELEMENTWISE - JUMPS)) | _names(
    """adaptive_max_pool1d adaptive_max_pool2d amax amin baddbmm bilinear cdist glu group_norm gru
    gru_cell instance_norm layer_norm linalg_vector_norm local_response_norm log_softmax logsumexp
    lstm lstm_cell max max_pool1d max_pool2d max_pool3d min multi_head_attention_forward norm
    normalize prod rms_norm rnn_relu rnn_tanh scaled_dot_product_attention softmax softmin std
    var"""
)
_OPERATORS = {method: name for name, method in vars(Tensor).items() if isfunction(method)}
_USUAL_THRESHOLDS = {"relu6": (6,), "hardsigmoid": (-3, 3), "hardswish": (-3, 3)}


@dataclass(frozen=True)
class Argument:
    """Stands in a recorded call for the tensor at this position among its parents."""

    position: int


@dataclass(frozen=True, eq=False)
class Operation:
    """One call of a torch function, with `Argument`s in place of what depends on the input.

    Attributes:
        name: The function's name, without underscores at its ends.
        function: The function, or the name of a tensor's attribute.
        arguments: Its positional and keyword arguments.
        output: Which of the tensors that it returns is meant; None if it writes to its first.
    """

    name: str
    function: Callable[..., Any] | str
    arguments: tuple[tuple[Any, ...], dict[str, Any]]
    output: int | None = 0

    def _filled(self, parents: Sequence[Tensor]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        def fill(value: Any) -> Any:
            if type(value) in (tuple, list):
                return type(value)(map(fill, value))
            return parents[value.position] if isinstance(value, Argument) else value

        args, kwargs = self.arguments
        return fill(args), {key: fill(value) for key, value in kwargs.items()}

    def __call__(self, *parents: Tensor) -> Tensor:
        args, kwargs = self._filled(parents)
        function = self.function
        if isinstance(function, str):
            function = attrgetter(function) if self.name == "get" else getattr(Tensor, function)
        if self.output is not None:
            result = function(*args, **kwargs)
            if isinstance(result, Tensor):
                return result
            return [each for each in tree_leaves(result) if isinstance(each, Tensor)][self.output]
        written = args[0] + parents[0].new_zeros(())  # a copy, with a row for each sample
        function(written, *args[1:], **kwargs)
        return written

    def switches(self, *parents: Tensor) -> list[Tensor]:
        """Tensors whose zeros include every place where this elementwise call changes formula."""
        if self.name not in SWITCHES:
            return []
        first, *others = tree_leaves(self._filled(parents))
        others = [each for each in others if isinstance(each, Tensor | Real)]
        others = [torch.as_tensor(each, dtype=torch.float64) for each in others]
        others += _USUAL_THRESHOLDS.get(self.name, ())
        first = torch.as_tensor(first, dtype=torch.float64)
        return [first, *(first - each for each in others), *(first + each for each in others)]


def portable(function: Any) -> Callable[..., Any] | str:
    """A function in a form that can be sent to another process, as some methods cannot."""
    if function.__name__ == "__get__":
        return function.__self__.__name__
    return _OPERATORS.get(function, function)


def kind_of(operation: Operation, parents: Sequence[torch.dtype], result: torch.dtype) -> Kind:
    """The kind of a call that is not elementwise."""
    name, (args, kwargs) = operation.name, operation.arguments
    if not all(dtype.is_floating_point for dtype in (*parents, result)):
        return "unknown"
    if name == "batch_norm":
        return "continuous" if kwargs.get("training") else "affine"
    # With a mask or a divisor that is the same for all inputs, these are affine too.
    scaling = name in ("div", "masked_fill") and isinstance(args[0], Argument)
    if name in _LINEAR or name == "where" or (len(parents) == 1 and (name in _PRODUCTS or scaling)):
        return "affine"
    return "continuous" if name in _CONTINUOUS else "unknown"


@dataclass(frozen=True, eq=False)
class RowWise:
    """An operation on one sample, applied to each row of flattened float64 arrays."""

    operation: Operation
    shapes: tuple[torch.Size, ...]
    dtypes: tuple[torch.dtype, ...]

    @torch.no_grad()
    def __call__(self, *rows: np.ndarray) -> np.ndarray:
        parents = [
            torch.from_numpy(each).reshape(len(each), *shape).to(dtype)
            for each, shape, dtype in zip(rows, self.shapes, self.dtypes, strict=True)
        ]
        batched = self.operation if self.operation.name == "linear" else torch.vmap(self.operation)
        return batched(*parents).reshape(len(rows[0]), -1).double().numpy()


@dataclass(frozen=True, eq=False)
class Formula:
    """Elementwise operations in order, each with the positions of its parents among the values.

    The first value is the input, and the last is the result.
    """

    lines: tuple[tuple[Operation, tuple[int, ...]], ...]

    @torch.no_grad()
    def _values(self, x: np.ndarray) -> list[Tensor]:
        values = [torch.from_numpy(np.ascontiguousarray(x))]
        for operation, parents in self.lines:
            values.append(operation(*(values[parent] for parent in parents)))
        return values

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self._values(x)[-1].double().numpy()

    def switches(self, x: np.ndarray) -> np.ndarray:
        values = self._values(x)
        found = [
            switch.expand(x.shape).numpy()
            for operation, parents in self.lines
            for switch in operation.switches(*(values[parent] for parent in parents))
        ]
        return np.array(found).reshape(-1, *x.shape)
