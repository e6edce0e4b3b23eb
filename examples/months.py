"""A language model holds the months on a circle, in calendar order. Years lie on an open arc.

python examples/months.py [--model HuggingFaceTB/SmolLM2-135M-Instruct] [--words months hours]
"""

import argparse
from pathlib import Path

import torch
from matplotlib.figure import Figure
from transformers import AutoModel, AutoTokenizer

import bettilens as bl

DATES = (
    "It happened {at} {}", "The meeting is {at} {}", "She was born {at} {}", "We leave {at} {}",
    "The report came out {at} {}", "They got married {at} {}", "He has been here since {}",
    "The shop is closed until {}", "Prices rose sharply {at} {}", "I last saw her {at} {}",
    "Everything changed after {}", "The work must be done by {}",
)  # fmt: skip
MONTHS = "January February March April May June July August September October November December"
# For each set of words in their true order, the preposition that they take.
WORDS = {
    "months": (MONTHS.split(), "in"),
    "weekdays": (
        ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"],
        "on",
    ),
    "hours": ([f"{hour} {half}" for half in ("am", "pm") for hour in (12, *range(1, 12))], "at"),
    "years": ([str(year) for year in range(1900, 2020, 10)], "in"),
}


def is_block(name: str, module: torch.nn.Module) -> bool:
    return type(module).__name__.endswith(("Block", "DecoderLayer"))


def analyze_words(model, tokenizer, words: list[str], preposition: str) -> bl.Report:
    """A report on the last token of sentences that end in each word."""
    labels = [word for word in words for _ in DATES]
    sentences = [form.format(word, at=preposition) for word in words for form in DATES]
    batch = tokenizer(sentences, padding=True, add_special_tokens=False, return_tensors="pt")
    return bl.analyze(model, batch, labels, layers=is_block, tokens=-1)


def in_true_order(report: bl.Report, layer: str, words: list[str]) -> bool:
    orders = ([report.classes[i] for i in ring.order] for ring in report.rings(layer))
    return any(order in (words, words[:1] + words[:0:-1]) for order in orders)


def draw(reports: dict[str, bl.Report]) -> Figure:
    """For each set that has a ring, the first, the middle and the last layer with one."""
    ringed = [report for report in reports.values() if report.class_rings]
    figure = Figure((10.5, 3.7 * max(len(ringed), 1)), dpi=110, layout="constrained")
    for row, report in enumerate(ringed):
        layers = [layer for layer in report.layers if report.rings(layer)]
        for column, layer in enumerate((layers[0], layers[len(layers) // 2], layers[-1])):
            ax = figure.add_subplot(len(ringed), 3, 3 * row + column + 1)
            bl.plot_circle(report.rings(layer)[0], report, ax=ax)
    return figure


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="openai-community/gpt2", help="a hub name or a folder")
    parser.add_argument("--words", nargs="+", choices=WORDS, default=list(WORDS))
    parser.add_argument("--out", type=Path, default=Path("out/months"))
    args = parser.parse_args(argv)

    tokenizer = AutoTokenizer.from_pretrained(args.model)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model = AutoModel.from_pretrained(args.model, dtype=torch.float32)
    reports = {name: analyze_words(model, tokenizer, *WORDS[name]) for name in args.words}
    for name, report in reports.items():
        blocks = [layer for layer in report.layers if layer not in ("input", "output")]
        ringed = sum(bool(report.rings(layer)) for layer in blocks)
        right = sum(in_true_order(report, layer, WORDS[name][0]) for layer in blocks)
        print(f"{name}: a ring in {ringed} of {len(blocks)} blocks, in the true order in {right}")
        print(*(f"  {line}\n" for line in report.findings() if "on a ring" in line), sep="", end="")

    args.out.mkdir(parents=True, exist_ok=True)
    draw(reports).savefig(args.out / "rings.png")
    print(f"Wrote {args.out / 'rings.png'}")


if __name__ == "__main__":
    main()
