"""Kepler's equation `t - A sin t = sqrt(2) x`, solved for `sin t` and `cos t`."""

import math
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bettilens._util.jit import fusing_kernel

ROOT_TWO = math.sqrt(2)
#: The amplitude for which float32 input on the CPU has a compiled kernel.
TABULATED_AMPLITUDE = 0.5

_TURNS_PER_UNIT = 1 / (ROOT_TWO * math.pi)
_DEGREE = 7


def sine_and_cosine(x: Tensor, amplitude: Tensor, tabulated: bool) -> tuple[Tensor, Tensor]:
    """`sin t` and `cos t`, differentiable in `x` and in `amplitude`, which lies in [0, 1).

    Args:
        x: float32 or float64 input.
        amplitude: A, broadcastable to `x`.
        tabulated: A promise that the amplitude is `TABULATED_AMPLITUDE` throughout.
    """
    if torch.compiler.is_compiling() or torch.jit.is_tracing():
        # A graph of plain operators can be fused, and runs where this package is not installed.
        return _solve(x, amplitude)
    return _Kepler.apply(x, amplitude.expand_as(x), tabulated)


def _solve(x: Tensor, amplitude: Tensor) -> tuple[Tensor, Tensor]:
    """Mikkola's cubic start, then two Halley steps. Newton's method fails as A nears 1."""
    turns = x * _TURNS_PER_UNIT
    mean = 2 * math.pi * (turns - turns.detach().round()).nan_to_num()
    t = _start(mean.detach(), amplitude.detach())
    for _ in range(2):
        bend, slope = amplitude * t.sin(), 1 - amplitude * t.cos()
        step = (t - bend - mean) / slope
        t = t - step / (1 - 0.5 * step * bend / slope)
    return t.sin(), t.cos()


def _start(mean: Tensor, amplitude: Tensor) -> Tensor:
    """Solve a cubic for `s = sin(t / 3)`, by a form of Cardano's formula that does not cancel."""
    p = (1 - amplitude) / (4 * amplitude + 0.5)
    q = mean / (8 * amplitude + 1)
    square = (q.abs() + (q * q + p**3).sqrt()) ** (2 / 3)
    s = 2 * q / (square + p + p * p / square)
    s = s - 0.078 * s**5 / (1 + amplitude)
    return mean + amplitude * s * (3 - 4 * s * s)


class _Kepler(torch.autograd.Function):
    """Differentiates the equation and not the solver, so derivatives of every order are exact."""

    @staticmethod
    def forward(x: Tensor, amplitude: Tensor, tabulated: bool) -> tuple[Tensor, Tensor]:
        if not (tabulated and type(x) is Tensor and x.is_cpu and x.dtype == torch.float32):
            return _solve(x, amplitude)
        # Walk memory in its own order, so that a channels-last input is not copied.
        sine, cosine = torch.empty_like(x), torch.empty_like(x)
        x = x if x.stride() == sine.stride() else torch.empty_like(x).copy_(x)
        flat = [t.detach().as_strided([x.numel()], [1]).numpy() for t in (x, sine, cosine)]
        _evaluate(flat[0], flat[1], flat[2], *_fit())
        return sine, cosine

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(inputs[1], *output)
        ctx.save_for_forward(inputs[1], *output)

    @staticmethod
    def backward(ctx: Any, by_sine: Tensor | None, by_cosine: Tensor | None) -> tuple[Any, ...]:
        amplitude, sine, cosine = ctx.saved_tensors
        by_t = 0 if by_sine is None else by_sine * cosine
        if by_cosine is not None:
            by_t = by_t - by_cosine * sine
        by_mean = by_t / (1 - amplitude * cosine)
        return ROOT_TWO * by_mean, by_mean * sine if ctx.needs_input_grad[1] else None, None

    @staticmethod
    def jvp(ctx: Any, dx: Tensor | None, da: Tensor | None, _: None) -> tuple[Tensor, Tensor]:
        amplitude, sine, cosine = ctx.saved_tensors
        push = (0 if dx is None else ROOT_TWO * dx) + (0 if da is None else da * sine)
        dt = push / (1 - amplitude * cosine)
        return cosine * dt, -sine * dt

    @staticmethod
    def vmap(
        info: Any, in_dims: tuple[int | None, ...], x: Tensor, amplitude: Tensor, tabulated: bool
    ) -> tuple[tuple[Tensor, Tensor], tuple[int, int]]:
        x, amplitude = (
            tensor.expand(info.batch_size, *tensor.shape) if dim is None else tensor.movedim(dim, 0)
            for tensor, dim in zip((x, amplitude), in_dims[:2], strict=True)
        )
        return _Kepler.apply(x, amplitude, tabulated), (0, 0)


@cache
def _fit() -> tuple[tuple[float, ...], ...]:
    """Fit `sin t = u P(u^2) / Q(u^2)` and `cos t = R(u^2) / Q(u^2)` to the solver.

    `u` is the input in periods, within [-1/2, 1/2]. Returns P, R and Q, highest power first.
    """
    u = 0.5 * np.cos(np.linspace(0, np.pi / 2, 400, endpoint=False))
    x = torch.from_numpy(u / _TURNS_PER_UNIT)
    sine, cosine = (t.numpy() for t in _solve(x, x.new_tensor(TABULATED_AMPLITUDE)))
    powers = np.vander(u * u, _DEGREE + 1)
    zeros = np.zeros_like(powers)
    targets = np.concatenate([sine / u, cosine])
    # With Q(0) = 1, P - Q sin t / u = 0 is linear; dividing by the last Q evens out the error.
    both = np.vstack([powers, powers])
    system = np.hstack([np.block([[powers, zeros], [zeros, powers]]), -targets[:, None] * both])
    q = np.eye(_DEGREE + 1)[-1]
    for _ in range(3):
        weights = 1 / (both @ q)
        solution = np.linalg.lstsq(system[:, :-1] * weights[:, None], targets * weights, 1e-18)[0]
        p, r, q = np.split(np.append(solution, 1), 3)
    return tuple(tuple(polynomial.tolist()) for polynomial in (p, r, q))


@fusing_kernel
def _evaluate(
    x: NDArray[np.float32],
    sine: NDArray[np.float32],
    cosine: NDArray[np.float32],
    p: tuple[float, ...],
    r: tuple[float, ...],
    q: tuple[float, ...],
) -> None:
    for i in range(len(x)):
        turns = x[i] * _TURNS_PER_UNIT
        u = turns - np.rint(turns) if abs(turns) < np.inf else 0.0
        square = u * u
        odd, even, below = p[0], r[0], q[0]
        for k in range(1, len(q)):
            odd = odd * square + p[k]
            even = even * square + r[k]
            below = below * square + q[k]
        inverse = 1 / below
        sine[i] = u * odd * inverse
        cosine[i] = even * inverse
