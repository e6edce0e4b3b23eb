"""`bettilens demo`: train small networks, and show what each activation does to the data."""

import argparse
import textwrap
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bettilens as bl
from bettilens.cli import arguments
from bettilens.cli.results import rare_collections, write_results
from bettilens.storage.exports import write_figure, write_table

if TYPE_CHECKING:
    from bettilens.results.report import Report

ACTIVATIONS = {
    "relu": "ReLU",
    "tanh": "tanh",
    "split": "Split",
    "parametric_split": "ParametricSplit",
}
DATASETS = {
    "circles": "Circles: each class is four separate loops",
    "curves_on_torus": "CurvesOnTorus: each class is one loop",
}
_WIDTH = 100


def add_parser(subparsers: Any) -> None:
    """Add `demo`."""
    about = "train small networks, and see ReLU glue their data and Split cut it"
    parser = subparsers.add_parser(
        "demo", help=about, description=f"{about[0].upper()}{about[1:]}."
    )
    arguments.add_out(parser)
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="seed for the data and the weights"
    )
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    from bettilens._util.parallel import run_all

    if not 0 <= args.seed < 2**63:
        raise ValueError(f"--seed must be a whole number from 0 to 2**63 - 1; got {args.seed}")
    args.out.mkdir(parents=True, exist_ok=True)
    print(
        f"Training {len(ACTIVATIONS)} small networks on each of {len(DATASETS)} data sets.\n"
        "They differ only in two narrow layers, act1 and act3, and learn by plain cross-entropy.\n"
        "Each cell is (components, loops) for class 0, then class 1; ? marks an unsure number.",
        flush=True,
    )
    runs = list(product(DATASETS, ACTIVATIONS))
    jobs = [(dataset, name, args.seed, args.out / dataset / name) for dataset, name in runs]
    # Small networks train in the interpreter, and figures are drawn there, so threads would queue.
    results = dict(zip(runs, run_all(_study, jobs, None, "training", processes=True), strict=True))
    pages = [(key, [results[key, name] for name in ACTIVATIONS], args.out) for key in DATASETS]
    print(*run_all(_compare, pages, processes=True), sep="\n")

    places = {
        "circles.png": "ReLU glues and Split cuts: start here",
        "circles/comparison.png": "the four activations side by side",
        "circles/split/report.html": "one network, to explore; each has its own folder",
    }
    places = {name: about for name, about in places.items() if (args.out / name).exists()}
    print("\nOpen these, and the same for curves_on_torus:")
    for name, about in places.items():
        print(f"  {args.out / name}{' ' * (max(map(len, places)) - len(name))}  {about}")


@rare_collections()
def _study(dataset: str, activation: str, seed: int, folder: Path) -> tuple[float, "Report"]:
    """Train one network, analyse it, and write its results."""
    from threadpoolctl import threadpool_limits

    from bettilens.experiments.demo_networks import train_demo_network

    with threadpool_limits(1):  # training amplifies rounding, which depends on the threads
        model, x, y, accuracy = train_demo_network(dataset, activation, seed)
        report = bl.analyze(model, x, y, n_jobs=1)
    report.save(folder / "report.npz")
    write_results(report, folder, _title(ACTIVATIONS[activation], accuracy))
    return accuracy, report


@rare_collections()
def _compare(dataset: str, results: list[tuple[float, "Report"]], out: Path) -> str:
    """Write one data set's networks side by side, and return what to print of them."""
    accuracies, found = zip(*results, strict=True)
    reports = dict(zip(ACTIVATIONS.values(), found, strict=True))
    write_table(bl.compare(reports), out / dataset / "comparison.csv")
    titles = dict(zip(reports, map(_title, reports, accuracies), strict=True))
    titled = {titles[name]: report for name, report in reports.items()}
    write_figure(bl.plot_betti_curves(titled), out / dataset / "comparison.png")
    pair = {titles[name]: reports[name] for name in ("ReLU", "Split")}
    label = _most_changed(reports["ReLU"])[1]
    figure = bl.plot_layers(pair, layers=["input", "act1", "fc3", "act3"], classes=label)
    write_figure(figure, out / f"{dataset}.png")
    return f"\n{DATASETS[dataset]}\n\n{_table(reports, accuracies)}\n\n{_sentences(reports)}"


def _title(name: str, accuracy: float) -> str:
    return f"{name}, {accuracy:.1%} accurate"


def _table(reports: dict[str, "Report"], accuracies: tuple[float, ...]) -> str:
    layers = next(iter(reports.values())).layers
    columns = [["", "accuracy", *layers]]
    for (name, report), accuracy in zip(reports.items(), accuracies, strict=True):
        cells = []
        for layer in layers:
            kinds = set().union(*(report.transition(layer, c).kinds for c in report.classes))
            numbers = [report.shape(layer, c).label().replace(" ", "") for c in report.classes]
            cells.append(" ".join([*numbers, *sorted(kinds & {"glue", "cut"})]))
        columns.append([name, f"{accuracy:.1%}", *cells])
    padded = [[text.ljust(max(map(len, column))) for text in column] for column in columns]
    return "\n".join("   ".join(row).rstrip() for row in zip(*padded, strict=True))


def _most_changed(report: "Report") -> tuple[str, int]:
    """The narrow layer and the class with the plainest glue or cut: the fewest loops are left."""
    from bettilens.experiments.demo_networks import NARROW

    def plainness(cell: tuple[str, int]) -> tuple[bool, bool, int]:
        layer, label = cell
        before, after = (report.betti(name, label) for name in (report.sources[layer], layer))
        return after != before, bool(report.transition(*cell).kinds & {"glue", "cut"}), -after[1]

    return max(product(NARROW, report.classes), key=plainness)


def _sentences(reports: dict[str, "Report"]) -> str:
    """For each network, the verdict on what its own activation did most plainly."""
    lines, indent = [], max(map(len, reports)) + 2
    for name, report in reports.items():
        cell = _most_changed(report)
        told = ["act1 and act3 neither glued nor cut either class"]
        if report.transition(*cell).kinds & {"glue", "cut"}:
            told = report.verdicts(*cell)[:2]
        lines += textwrap.wrap(
            "; ".join(told) + ".",
            _WIDTH,
            initial_indent=f"{name}:".ljust(indent),
            subsequent_indent=" " * indent,
        )
    return "\n".join(lines)
