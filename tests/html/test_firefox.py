"""The page's main path in a stock Firefox, which is driven over WebDriver BiDi."""

import json
import re
import shutil
import subprocess
from itertools import count

import numpy as np
import pytest
from drawn_reports import N, split_then_relu, two_circles
from page_reader import SHARE, ink, lit, pixel
from websockets.sync.client import connect

import bettilens as bl

RIGHT_ARROW = "\ue014"


class Firefox:
    """One tab, with real mouse and key events."""

    def __init__(self, socket):
        self.socket, self.numbers, self.errors = socket, count(), []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.tab = {"context": self.send("browsingContext.getTree")["contexts"][0]["context"]}
        self.send(
            "browsingContext.setViewport", viewport={"width": 1280, "height": 900}, **self.tab
        )

    def send(self, method, **params):
        number = next(self.numbers)
        self.socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (reply := json.loads(self.socket.recv(60))).get("id") != number:
            if reply["params"].get("level") == "error":
                self.errors.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def evaluate(self, code, argument=None):
        """The value of an expression, or of a function called with the argument."""
        call = (
            f"async (f) => JSON.stringify(await (f?.call ? f({json.dumps(argument)}) : f) ?? null)"
        )
        done = self.send(
            "script.evaluate", expression=f"({call})({code})", target=self.tab, awaitPromise=True
        )
        assert done["type"] == "success", done
        return json.loads(done["result"]["value"])

    def text(self, selector):
        return self.evaluate("(at) => document.querySelector(at).innerText", selector)

    def mouse(self, selector, *places, press=True):
        """Move through some places, measured from an element's corner, with the button down."""
        corner = "(at) => document.querySelector(at).getBoundingClientRect()"
        box = self.evaluate(corner, selector)
        first, *rest = (
            {"type": "pointerMove", "x": round(box["x"] + x), "y": round(box["y"] + y)}
            for x, y in places
        )
        down, up = ([{"type": kind, "button": 0}] * press for kind in ("pointerDown", "pointerUp"))
        self.act("pointer", [first, *down, *rest, *up])

    def press(self, key):
        self.act("key", [{"type": kind, "value": key} for kind in ("keyDown", "keyUp")])

    def act(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self.send("input.performActions", actions=[source], **self.tab)


@pytest.fixture
def firefox(tmp_path):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("Firefox is not installed")
    (profile := tmp_path / "profile").mkdir()
    command = [
        program,
        "--headless",
        "--offline",
        "--remote-debugging-port=0",
        "--profile",
        profile,
    ]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            address = next(
                found[0] for line in run.stderr if (found := re.search(r"ws://\S+", line))
            )
            with connect(f"{address}/session", proxy=None) as socket:
                yield Firefox(socket)
        finally:
            run.kill()


def test_the_main_path(firefox, tmp_path):
    path, (_, y) = tmp_path / "report.html", two_circles()
    bl.write_html(split_then_relu(), path, texts=[f"text {row}" for row in range(2 * N)])
    firefox.send("browsingContext.navigate", url=path.as_uri(), wait="complete", **firefox.tab)
    firefox.evaluate(SHARE)
    assert firefox.text("#explorer h2") == "input (1, 1)"
    assert set(lit(firefox)) == set(np.flatnonzero(y == "cut"))

    firefox.press(RIGHT_ARROW)
    assert firefox.text("#explorer h2") == "split (4, 0) cut"
    firefox.mouse("#barcode .bar", (20, 3))
    rows = lit(firefox)
    assert len(rows) == N // 4
    assert sum(ink(firefox, row) == colour for row, colour in rows.items()) > 30
    firefox.mouse("#cloud", pixel(firefox, min(rows)), press=False)
    assert re.search(r"row (\d+), class cut\s.*\stext \1", firefox.text("#tooltip"))

    firefox.press(RIGHT_ARROW)
    home = pixel(firefox, 0)
    firefox.mouse("#cloud", (300, 200), (350, 220), (900, 240))
    turned = pixel(firefox, 0)
    assert turned != home
    firefox.evaluate("new Promise((done) => setTimeout(done, 500))")  # the link is written by then
    firefox.send("browsingContext.reload", wait="complete", **firefox.tab)
    firefox.evaluate(SHARE)
    assert (firefox.text("#name"), lit(firefox)) == ("lift", rows)
    assert pixel(firefox, 0) == pytest.approx(turned, abs=0.01)
    assert firefox.errors == []
