"""`bettilens show`: print a saved report, and draw it."""

import argparse
from pathlib import Path
from typing import Any


def add_parser(subparsers: Any) -> None:
    """Add `show`."""
    parser = subparsers.add_parser(
        "show",
        help="print a saved report, or draw it",
        description="Print a saved report. Needs neither the model nor its data.",
    )
    parser.set_defaults(run=_run)
    add = parser.add_argument
    add("report", type=Path, metavar="REPORT", help="a saved report, or a training history")
    add("--out", type=Path, metavar="DIR", help="also write the table, figures and page here")
    add("--step", type=int, metavar="N", help="the step of a history to show (default: the last)")


def _run(args: argparse.Namespace) -> None:
    import bettilens as bl
    from bettilens._util.errors import unknown_name
    from bettilens.cli.results import write_results
    from bettilens.storage.exports import write_figure

    saved = bl.load(args.report)
    heading, written = "", []
    if isinstance(saved, bl.History):
        if not saved:
            raise ValueError(f"{args.report} is a history with no report in it")
        step = max(saved) if args.step is None else args.step
        if step not in saved:
            raise ValueError(unknown_name("report at step", step, saved))
        report = saved[step]
        heading = f"Step {step}, of {len(saved)} from {min(saved)} to {max(saved)}\n"
        if args.out:
            written.append(write_figure(bl.plot_history(saved), args.out / "history.png"))
    elif args.step is not None:
        raise ValueError(f"--step needs a history, and {args.report} holds one report")
    else:
        report = saved
    if args.out:
        written += write_results(report, args.out)
    print(f"{heading}{report}")
    if args.out:
        print(f"\nIn {args.out}: {', '.join(path.name for path in written)}")
