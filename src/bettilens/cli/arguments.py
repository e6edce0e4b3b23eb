"""The options that several commands share."""

import argparse
from pathlib import Path


def add_out(parser: argparse.ArgumentParser) -> None:
    """Add `--out`."""
    about = "results folder (default: out)"
    parser.add_argument("--out", type=Path, default="out", metavar="DIR", help=about)


def add_jobs(parser: argparse.ArgumentParser) -> None:
    """Add `--jobs`, which is `n_jobs`."""
    about = "cores to use; -2 is all but one (default: all)"
    parser.add_argument("--jobs", dest="n_jobs", type=int, metavar="N", help=about)


def add_arrays(parser: argparse.ArgumentParser) -> None:
    """Add the options that say which arrays of a file are layers, and which holds the labels."""
    about = "names or globs, in depth order (default: all)"
    parser.add_argument("--layers", nargs="+", metavar="NAME", help=about)
    labels = parser.add_mutually_exclusive_group()
    labels.add_argument(
        "--labels",
        metavar="NAME",
        help="the array of labels, or an .npy file (default: labels, y, targets or the like)",
    )
    labels.add_argument("--no-labels", action="store_true", help="read all rows as one class")


def given(args: argparse.Namespace, *names: str) -> dict:
    """Those of the named options that the user gave, so that the library's defaults hold."""
    return {name: value for name in names if (value := getattr(args, name)) is not None}
