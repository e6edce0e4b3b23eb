"""Linear algebra modulo 2, with an integer's bits as a vector."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np


def as_bits(mask: np.ndarray) -> int:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def set_bits(vector: int) -> Iterator[int]:
    while vector:
        yield (top := vector.bit_length() - 1)
        vector ^= 1 << top


def remainder(vector: int, basis: dict[int, int]) -> int:
    """A vector less those of an echelon basis, until its highest bit is none of theirs."""
    while vector and (top := vector.bit_length() - 1) in basis:
        vector ^= basis[top]
    return vector


def echelon(vectors: Iterable[int], basis: dict[int, int] | None = None) -> dict[int, int]:
    """A basis, keyed by each vector's highest bit. Extends `basis` in place if given."""
    basis = {} if basis is None else basis
    for vector in vectors:
        if rest := remainder(vector, basis):
            basis[rest.bit_length() - 1] = rest
    return basis


def as_sums(vectors: Iterable[int], terms: Sequence[int]) -> list[int]:
    """For each vector, a bit for each of the `terms` whose sum it is. One that is no such sum has
    higher bits too."""
    # Below each term stands its own bit, so what is left of any vector says whose sum it is.
    width = len(terms)
    basis = echelon(term << width | 1 << bit for bit, term in enumerate(terms))
    basis = {top: vector for top, vector in basis.items() if top >= width}
    return [remainder(vector << width, basis) for vector in vectors]
