"""The size of the page for 100 layers, ten classes and 5,000 rows, and its time to change layer.

python benchmarks/page.py
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import bettilens as bl

# From the slider's event until the frame after the one that shows the new layer.
CHANGE_LAYER = """async (layer) => {
  const slider = document.getElementById('layer');
  const start = performance.now();
  slider.value = layer;
  slider.dispatchEvent(new Event('input'));
  await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
  return performance.now() - start;
}"""


def deep_report(layers: int, classes: int, rows: int) -> bl.Report:
    """Classes that drift apart through residual steps, so that no layer repeats another."""
    rng = np.random.default_rng(0)
    labels = np.arange(rows) % classes
    centres, x = rng.normal(size=(classes, 16)), rng.normal(size=(rows, 16))
    arrays = {}
    for depth in range(layers):
        x = x + 0.1 * np.tanh(x @ rng.normal(0, 0.25, (16, 16))) + centres[labels] / layers
        arrays[f"blocks.{depth}.output"] = x.astype(np.float32)
    return bl.analyze_arrays(arrays, labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("report", nargs="?", help="a saved report to use instead")
    args = parser.parse_args()
    report = bl.load(args.report) if args.report else deep_report(100, 10, 5000)

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path, start = Path(folder) / "report.html", time.perf_counter()
        bl.write_html(report, path)
        print(f"{path.stat().st_size / 1e6:.1f} MB, written in {time.perf_counter() - start:.1f} s")

        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_selector("#name:not(:empty)")
        print(f"opened in {time.perf_counter() - start:.1f} s")
        for name, value in (("all classes", ""), ("one class", "0")):
            page.select_option("#class", value)
            depths = range(1, len(report.layers), max(len(report.layers) // 25, 1))
            times = [page.evaluate(CHANGE_LAYER, depth) for depth in depths]
            print(f"{name}: a layer in {np.median(times):.0f} ms, at worst {max(times):.0f} ms")


if __name__ == "__main__":
    main()
