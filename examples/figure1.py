"""Figure 1 of Snopov and Musin, "Topology-Aware Activation Functions in Neural Networks".

Three activations are applied to one pair of circles. The paper draws the results; this adds their
Betti numbers and verdicts. The two that jump cut the circles; SmoothSplit only stretches them.
"""

import argparse
from pathlib import Path

from bettilens.experiments import figure1


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--points", type=int, default=1000, help="points on each circle")
    parser.add_argument("--out", type=Path, default=Path("out/figure1"))
    args = parser.parse_args(argv)

    reports = figure1.run(args.points)
    for layer, report in reports.items():
        print(layer)
        for label in report.classes:
            kinds = ", ".join(sorted(report.transition(layer, label).kinds)) or "no change"
            before, after = (report.shape(each, label).label() for each in ("input", layer))
            print(f"  class {label}: {before} -> {after}, {kinds}")
            for sentence in report.verdicts(layer, label):
                print(f"    {sentence}")

    args.out.mkdir(parents=True, exist_ok=True)
    figure1.draw(reports).savefig(args.out / "figure1.png")
    print(f"Wrote {args.out / 'figure1.png'}")


if __name__ == "__main__":
    main()
