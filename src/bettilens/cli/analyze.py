"""`bettilens analyze`: a report from activations that were saved to a file."""

import argparse
from pathlib import Path
from typing import Any

_SETTINGS = ("maxdim", "metric", "scale", "max_points", "n_jobs")


def add_parser(subparsers: Any) -> None:
    """Add `analyze`."""
    parser = subparsers.add_parser(
        "analyze",
        help="report on saved activations",
        description="Report on saved activations: one array for each layer, one row for each "
        "sample. Writes the report, its table, the figures and the page.",
    )
    parser.set_defaults(run=_run)
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="an .npz, .safetensors or .pt file")
    add("--out", type=Path, default="out", metavar="DIR", help="results folder (default: out)")
    add("--layers", nargs="+", metavar="NAME", help="names or globs, in depth order (default: all)")
    labels = parser.add_mutually_exclusive_group()
    labels.add_argument(
        "--labels",
        metavar="NAME",
        help="the array of labels, or an .npy file (default: labels, y, targets or the like)",
    )
    labels.add_argument("--no-labels", action="store_true", help="read all rows as one class")
    add("--maxdim", type=int, metavar="N", help="0 components, 1 loops too (default), 2 voids too")
    add("--metric", metavar="NAME", help="auto (default), euclidean, cosine, geodesic, ...")
    add("--scale", type=float, metavar="X", help="read at this distance (default: local scaling)")
    add("--max-points", type=int, metavar="N", help="the most rows to read from each class")
    add("--jobs", dest="n_jobs", type=int, metavar="N", help="threads (default: one for each core)")


def _run(args: argparse.Namespace) -> None:
    from bettilens.analysis.pipeline import analyze_arrays
    from bettilens.cli.activations import read_activations
    from bettilens.cli.results import write_results

    target = args.out / "report.npz"
    layers = read_activations(args.file, args.layers, args.labels, labelled=not args.no_labels)
    if target.exists() and target.samefile(args.file):
        raise ValueError(f"the report would replace {args.file}; choose another --out")
    args.out.mkdir(parents=True, exist_ok=True)  # a bad folder shows before the long part
    settings = {key: value for key in _SETTINGS if (value := getattr(args, key)) is not None}
    report = analyze_arrays(layers, **settings)
    report.save(target)
    written = [target, *write_results(report, args.out)]
    print(f"{report}\n\nIn {args.out}: {', '.join(path.name for path in written)}")
