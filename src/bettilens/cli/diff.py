"""`bettilens diff`: two models' saved activations on the same rows, compared layer by layer."""

import argparse
from pathlib import Path
from typing import Any

from bettilens.cli import arguments


def add_parser(subparsers: Any) -> None:
    """Add `diff`."""
    parser = subparsers.add_parser(
        "diff",
        help="compare two models' saved activations",
        description="Say which layers differ between two files of activations, and which rows "
        "moved. Row i must be the same sample in both. Writes two tables and a figure.",
    )
    parser.set_defaults(run=_run)
    add = parser.add_argument
    add("before", type=Path, metavar="A", help="an .npz, .safetensors or .pt file")
    add("after", type=Path, metavar="B", help="the same for the other model")
    arguments.add_out(parser)
    arguments.add_arrays(parser)
    add("--layers-b", nargs="+", metavar="NAME", help="the layers of B (default: as --layers)")
    add("--match", choices=["auto", "name", "all"], help="how layers meet (default: auto)")
    add("--map", action="store_true", help="also draw every layer of A against every layer of B")
    add("--draws", type=int, metavar="N", help="draws of rows to average (default: 10)")
    add("--rows", type=int, metavar="N", help="rows in each draw (default: 500)")
    add("--seed", dest="rng", type=int, metavar="N", help="seed for the draws (default: 0)")
    arguments.add_jobs(parser)


def _run(args: argparse.Namespace) -> None:
    import pandas as pd

    import bettilens as bl
    from bettilens._util.errors import printable
    from bettilens.cli.activations import read_activations
    from bettilens.storage.exports import write_figure, write_table

    labelled, named = not args.no_labels, [args.labels] if args.labels else []
    before = read_activations(args.before, args.layers, args.labels, labelled)
    # Labels that were named are A's: B need not hold them too.
    layers = args.layers_b or args.layers
    after = read_activations(args.after, layers, None, labelled and not named, aside=named)
    args.out.mkdir(parents=True, exist_ok=True)  # a bad folder shows before the long part
    found = bl.diff(
        before, after, **arguments.given(args, "match", "draws", "rows", "rng", "n_jobs")
    )

    moved = pd.DataFrame({layer: found.moved(layer) for layer in found.table.index})
    written = [
        write_table(found.table.reset_index(), args.out / "diff.csv"),
        write_table(moved.reset_index(allow_duplicates=True), args.out / "moved.csv"),
        write_figure(bl.plot_diff(found), args.out / "diff.png"),
    ]
    if args.map:
        written.append(write_figure(bl.plot_diff_map(found), args.out / "diff_map.png"))
    print(found)
    for path, side in ((args.before, before), (args.after, after)):
        for note in side.notes:
            print(f"Note on {path.name}: {printable(note)}")
    print(f"\nIn {args.out}: {', '.join(path.name for path in written)}")
