"""`bettilens reproduce`: rerun a published experiment, and write its tables and figures."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bettilens.cli import arguments
from bettilens.storage.exports import write_figure, write_table

if TYPE_CHECKING:
    import pandas as pd

    from bettilens.experiments.runs import Workspace

_Experiment = Callable[["Workspace", argparse.Namespace], None]


def add_parser(subparsers: Any) -> None:
    """Add `reproduce`, with one subcommand for each experiment."""
    summary = "rerun a published experiment"
    experiments = subparsers.add_parser(
        "reproduce",
        help=summary,
        description=f"{summary.capitalize()}. Repeat an interrupted command to resume it.",
    ).add_subparsers(title="experiments", metavar="EXPERIMENT", required=True)

    def add(name: str, about: str, experiment: _Experiment, runs: int) -> argparse.ArgumentParser:
        parser = experiments.add_parser(name, help=about, description=about)
        parser.set_defaults(run=_run, experiment=experiment)
        arguments.add_out(parser)
        _add_count(parser, "--runs", runs, "networks for each setting", least=2)
        _add_count(parser, "--seed", 0, "seed for the data and the weights", least=0)
        arguments.add_jobs(parser)
        _add_names(parser, "activations")
        return parser

    table1 = add("table1", "Snopov and Musin's table of validation losses", _table1, runs=10)
    glue_cut = add("glue-cut", "how often that table's networks glue or cut", _glue_cut, runs=10)
    _add_count(glue_cut, "--points", 2000, "points to follow through each network", least=100)
    naitzat = add("naitzat", "Betti numbers against depth, nine layers of 15", _naitzat, runs=3)
    _add_count(naitzat, "--steps", 8000, "training steps")
    for parser in (table1, glue_cut, naitzat):
        _add_names(parser, "datasets")

    for dataset, title, epochs, runs in [
        ("digits", "ten digit patterns", 100, 10),
        ("mnist", "MNIST", 10, 5),
        ("cifar10", "CIFAR-10", 10, 3),
    ]:
        parser = add(f"tsin-{dataset}", f"TSin, ReLU, LeakyReLU and Sin on {title}", _tsin, runs)
        parser.set_defaults(dataset=dataset, data=None)
        _add_count(parser, "--epochs", epochs, "training epochs")
        if dataset != "digits":
            parser.add_argument(
                "--data",
                type=Path,
                metavar="PATH",
                help="folder with the official files, or an .npz file with the arrays x and y "
                "(default: download them into DIR/data)",
            )


def _add_count(
    parser: argparse.ArgumentParser, flag: str, default: int, about: str, least: int = 1
) -> None:
    def count(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
        return int(text)

    about += f" (default: {default})"
    parser.add_argument(flag, type=count, default=default, metavar="N", help=about)


def _add_names(parser: argparse.ArgumentParser, plural: str) -> None:
    parser.add_argument(
        f"--{plural}", nargs="+", metavar="NAME", help=f"only these {plural} (default: all)"
    )


def _run(args: argparse.Namespace) -> None:
    from bettilens.experiments.runs import Workspace

    args.experiment(Workspace(args.out, args.n_jobs), args)
    print(f"\nTables and figures are in {args.out}")


def _show(workspace: "Workspace", name: str, title: str, table: "pd.DataFrame") -> None:
    write_table(table, workspace.folder / f"{name}.csv")
    text = table.to_string(index=False, float_format="{:.4g}".format, na_rep="-")
    print(f"\n{title}\n{'(none)' if table.empty else text}")


def _table1(workspace: "Workspace", args: argparse.Namespace) -> None:
    from bettilens.experiments import figure1, figures, table1

    table, networks = table1.run(workspace, args.datasets, args.activations, args.runs, args.seed)
    write_table(table, workspace.folder / "table1.csv")
    write_table(networks, workspace.folder / "table1_runs.csv")
    write_figure(figures.published_against_measured(table), workspace.folder / "table1.png")
    write_figure(figure1.draw(figure1.run()), workspace.folder / "figure1.png")
    _show(workspace, "table1_summary", "Validation loss", table1.summarise(table))
    cells = table.groupby("dataset", sort=False).match.agg(["sum", "size"])
    print("\nCells within two standard errors of the published mean")
    for dataset, (matches, count) in cells.iterrows():
        print(f"  {dataset}: {matches} of {count}")
    if len(cells) == len(table1.COLUMNS):
        matches, count = cells.drop("circles").sum()
        print(f'  in all, reading "Circles" as the nested rings: {matches} of {count}')


def _glue_cut(workspace: "Workspace", args: argparse.Namespace) -> None:
    from bettilens.experiments import figures, glue_cut

    layers = glue_cut.run(
        workspace, args.datasets, args.activations, args.points, args.runs, args.seed
    )
    rates, effects = glue_cut.rates(layers), glue_cut.effects(layers)
    write_table(layers, workspace.folder / "glue_cut.csv")
    write_figure(figures.kinds_by_layer(rates), workspace.folder / "glue_cut.png")
    _show(
        workspace,
        "glue_cut_rates",
        "Percentage of networks with each kind of step, and whose numbers it changes",
        rates,
    )
    _show(workspace, "glue_cut_effects", "Loss with a kind less loss without, by cell", effects)


def _naitzat(workspace: "Workspace", args: argparse.Namespace) -> None:
    from bettilens.experiments import figures, naitzat

    accuracies, betti = naitzat.run(
        workspace, args.datasets, args.activations, args.steps, args.runs, args.seed
    )
    write_table(accuracies, workspace.folder / "naitzat_accuracy.csv")
    write_table(betti, workspace.folder / "naitzat.csv")
    totals, datasets = naitzat.totals(betti), list(accuracies.dataset.unique())
    write_figure(
        figures.betti_by_depth(totals, datasets, naitzat.LAYERS), workspace.folder / "naitzat.png"
    )
    title = "Sum of the Betti numbers of both classes, averaged over well-trained networks"
    _show(workspace, "naitzat_summary", title, naitzat.summarise(accuracies, betti))


def _tsin(workspace: "Workspace", args: argparse.Namespace) -> None:
    from bettilens.experiments import figures, tsin

    curves = tsin.run(
        workspace, args.dataset, args.data, args.activations, args.epochs, args.runs, args.seed
    )
    name = f"tsin_{args.dataset}"
    write_table(curves, workspace.folder / f"{name}.csv")
    write_figure(figures.training_curves(curves), workspace.folder / f"{name}.png")
    title = "Final error, dB" if args.dataset == "digits" else "Test accuracy, %"
    _show(workspace, f"{name}_summary", title, tsin.summarise(args.dataset, curves))
