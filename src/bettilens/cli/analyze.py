"""`bettilens analyze`: a report from activations that were saved to a file."""

import argparse
from itertools import product
from pathlib import Path
from typing import Any

from bettilens.cli import arguments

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
    arguments.add_out(parser)
    arguments.add_arrays(parser)
    add(
        "--metadata",
        nargs="+",
        default=[],
        metavar="NAME",
        help="more about each row: arrays of FILE, .npy files, or CSV files with a header",
    )
    add("--maxdim", type=int, metavar="N", help="0 components, 1 loops too (default), 2 voids too")
    add("--metric", metavar="NAME", help="auto (default), euclidean, cosine, geodesic, ...")
    add("--scale", type=float, metavar="X", help="read at this distance (default: local scaling)")
    add("--max-points", type=int, metavar="N", help="the most rows to read from each class")
    arguments.add_jobs(parser)


def _run(args: argparse.Namespace) -> None:
    from bettilens.analysis.pipeline import analyze_arrays
    from bettilens.cli.activations import read_activations, read_metadata
    from bettilens.cli.results import TABLES, write_results

    target = args.out / "report.npz"
    layers = read_activations(
        args.file, args.layers, args.labels, not args.no_labels, args.metadata
    )
    metadata = read_metadata(args.file, args.metadata)
    outputs = [target, *(args.out / f"{name}.csv" for name in TABLES)]
    for source, output in product([args.file, *map(Path, args.metadata)], outputs):
        if source.exists() and output.exists() and output.samefile(source):
            raise ValueError(f"the results would replace {source}; choose another --out")
    args.out.mkdir(parents=True, exist_ok=True)  # a bad folder shows before the long part
    report = analyze_arrays(layers, metadata=metadata, **arguments.given(args, *_SETTINGS))
    report.save(target)
    written = [target, *write_results(report, args.out)]
    print(f"{report}\n\nIn {args.out}: {', '.join(path.name for path in written)}")
