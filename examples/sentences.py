"""Follow sentences of different lengths through the blocks of DistilBERT.

python examples/sentences.py [sentences.csv] [--pool mean]
"""

import argparse
from datetime import date, timedelta
from pathlib import Path

import pandas as pd
import transformers

import bettilens as bl
from bettilens._util.names import label_names
from bettilens.storage.tables import read_table


def appointments() -> pd.DataFrame:
    """Sentences that name every day of a year, and every fifth minute of a day."""
    days = (date(2001, 1, 1) + timedelta(day) for day in range(365))
    dates = [f"The meeting is on {day:%B} {day.day}." for day in days]
    times = [
        f"Our train leaves at {hour}:{minute:02}."
        for hour in range(24)
        for minute in range(0, 60, 5)
    ]
    labels = ["date"] * len(dates) + ["time"] * len(times)
    return pd.DataFrame({"text": dates + times, "label": labels})


def read_sentences(path: Path) -> pd.DataFrame:
    """The columns `text` and, if the file has one under any usual name, `label`."""
    table = read_table(path, "text")
    label = label_names(table.columns)[:1]
    if unused := [name for name in table.columns if name not in ("text", *label)]:
        print(f"Columns not read{'' if label else ', as none is named label'}: {unused}")
    table = table[["text", *label]].rename(columns=dict.fromkeys(label, "label"))
    for name, cells in table.items():
        if cells.isna().any():
            raise ValueError(f"{path}, line {cells.isna().idxmax()}: the {name} is missing")
    return table


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "data",
        nargs="?",
        type=Path,
        help="a CSV file with a column text, and perhaps label; by default dates and times of day",
    )
    parser.add_argument(
        "--model", default="distilbert/distilbert-base-uncased", help="a hub name or a folder"
    )
    parser.add_argument("--layers", default="transformer.layer.?", help="a glob")
    parser.add_argument("--pool", choices=["mean", "cls", "last"], help="by default all tokens")
    parser.add_argument("--out", type=Path, default=Path("out/sentences"))
    args = parser.parse_args(argv)

    try:
        table = read_sentences(args.data) if args.data else appointments()
    except (OSError, ValueError) as error:
        parser.error(str(error))
    tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)
    tokens = tokenizer(table["text"].tolist(), padding=True, truncation=True, return_tensors="pt")
    model = transformers.AutoModel.from_pretrained(args.model)
    report = bl.analyze(model, tokens, table.get("label"), layers=args.layers, pool=args.pool)
    print(report)
    args.out.mkdir(parents=True, exist_ok=True)
    bl.plot_depth(report).savefig(args.out / "depth.png")
    print(f"Wrote {args.out / 'depth.png'}")


if __name__ == "__main__":
    main()
