"""Read what a call's arguments say about padding."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from bettilens.capturing.batches import LENGTHS, Batch, is_real, leaves, tensors
from bettilens.capturing.signatures import encoder_decoder_config, signature
from bettilens.capturing.watching import ROOT, Call

_TARGET_SIDE = re.compile(r"^(decoder|tgt|trg|target|labels$)")
_NAMED = re.compile(r"(attention|key_padding)_mask$")
_IGNORED = -100  # what `transformers` pads labels with


class MaskKey(NamedTuple):
    """Where a padding mask shows in a forward pass: a call and the name of its argument."""

    call: Call
    name: str

    @property
    def is_plain(self) -> bool:
        """Whether it is a mask whose name tells neither that it marks padding, nor which way."""
        return self.name.endswith("mask") and not _NAMED.search(self.name)

    @property
    def is_from_ids(self) -> bool:
        """Whether it comes from an embedding's `padding_idx`."""
        return self.name.startswith("padding_idx")


# `(n, length)`, or `(n, choices, length)`, and True on real tokens.
Masks = Mapping[MaskKey, Tensor]


def is_target(name: str) -> bool:
    """Whether an argument belongs to the decoder's side of an encoder-decoder."""
    return _TARGET_SIDE.match(name) is not None


def find_masks(
    call: Call, module: nn.Module, arguments: dict[str, Any], batch: Batch, model: nn.Module
) -> Iterator[tuple[MaskKey, Tensor]]:
    """What a call's arguments say about padding: masks, or a length for each sample."""
    found = {}
    for name, leaf in leaves(arguments):
        mask = _read_mask(name, leaf, batch if call == ROOT else None)
        if mask is not None and len(mask) == len(batch):
            found[name] = mask
    if call == ROOT and not any(map(is_target, found)):
        found |= _target_mask(arguments, model)
    yield from ((MaskKey(call, name), mask) for name, mask in found.items())
    # A model that takes an attention mask treats the padding token like any other without one.
    index = module.padding_idx if isinstance(module, nn.Embedding) else None
    if index is not None and "attention_mask" not in signature(model).names:
        ids = tensors(arguments)[0]
        if isinstance(ids, Tensor) and ids.ndim == 2:
            # Both ways round: the trace knows which axis of the ids holds the samples.
            for axis, rows in enumerate((ids, ids.T)):
                yield MaskKey(call, f"padding_idx {axis}"), span(rows.ne(index))


def _read_mask(name: str, leaf: Any, given: Batch | None) -> Tensor | None:
    """`given` is the batch, if this is one of the model's own arguments."""
    if isinstance(leaf, PackedSequence):
        return pad_packed_sequence(leaf)[1]
    if LENGTHS.search(name):
        return _read_lengths(leaf)
    if not isinstance(leaf, Tensor) or not name.endswith("mask") or not leaf.numel():
        return None
    if leaf.layout != torch.strided or name.startswith(("global", "cross")):
        return None
    if name.endswith("key_padding_mask") and leaf.ndim == 2:
        return leaf > -1e4 if leaf.is_floating_point() else leaf == 0
    if name.endswith("attention_mask") and 2 <= leaf.ndim <= (2 if given is None else 4):
        added_to_scores = leaf.is_floating_point() and leaf.max() != 1
        real = leaf > -1e4 if added_to_scores else leaf > 0
        if given is None or leaf.ndim == 2 or _has_choices(leaf, given):
            return real
        return real.flatten(1, -2).any(1) if leaf.size(-1) == leaf.size(-2) else None
    if given is not None and leaf.ndim == 2 and given.sample_axis(name, leaf) == 0:
        return leaf != 0
    return None


def _has_choices(mask: Tensor, batch: Batch) -> bool:
    """Whether each sample is several sequences, as opposed to one with a mask for each token."""
    main = batch.main
    return isinstance(main, Tensor) and mask.ndim == 3 == main.ndim - is_real(main)


def _read_lengths(leaf: Any) -> Tensor | None:
    """Whole lengths as integers, and fractions of the padded length as floats."""
    if not isinstance(leaf, Tensor) and not (
        isinstance(leaf, list) and not isinstance(leaf[0], str)
    ):
        return None
    lengths = torch.as_tensor(leaf)
    if lengths.ndim != 1 or not lengths.numel() or lengths.min() < 0:
        return None
    if not is_real(lengths) or lengths.max() <= 1:
        return lengths
    return lengths.long() if (lengths == lengths.round()).all() else None


def _target_mask(arguments: dict[str, Any], model: nn.Module) -> dict[str, Tensor]:
    """The padding of an encoder-decoder's targets, for which users seldom give a mask."""
    for name in ("labels", "decoder_input_ids"):
        ids = arguments.get(name)
        if isinstance(ids, Tensor) and ids.ndim == 2 and (config := encoder_decoder_config(model)):
            real = ids != _IGNORED
            pad = getattr(config, "pad_token_id", None)
            if pad is not None and pad != getattr(config, "eos_token_id", None):
                real &= ids != pad
            real[:, 0] = True  # The decoder may start from the padding token.
            return {name: span(real)}
    return {}


def as_mask(found: Tensor, width: int) -> Tensor:
    """A mask, from one or from lengths."""
    if found.ndim > 1:
        return found
    lengths = (found.double() * width).round() if found.is_floating_point() else found
    return torch.arange(width, device=found.device) < lengths[:, None]


def span(real: Tensor) -> Tensor:
    """True from each row's first real token to its last."""
    return (real.cumsum(-1) > 0) & (real.flip(-1).cumsum(-1).flip(-1) > 0)


def is_padding(real: Tensor) -> bool:
    """Whether every row has real tokens, and all that is not real lies on one side of them."""
    right = (real[:, :-1] >= real[:, 1:]).all() and real[:, 0].all()
    return bool(right or ((real[:, :-1] <= real[:, 1:]).all() and real[:, -1].all()))


def segment_masks(batch: Batch) -> dict[MaskKey, Tensor]:
    """The masks that the nodes and edges of a batch of graphs would have if they were padded."""
    return {
        MaskKey(ROOT, name): as_mask(counts.cpu(), max(1, int(counts.max())))
        for name, counts in batch.segments.items()
    }
