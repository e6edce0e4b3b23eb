"""Ways to look at the open page and to handle it, for the tests in tests/html."""

from contextlib import contextmanager

SHARE = "async () => { window.app = await import('bettilens/main.js'); }"
_RGB = (
    "(values) => '#' + [...values].slice(0, 3).map((v) => v.toString(16).padStart(2, 0)).join('')"
)


def lit(page):
    """The row numbers that the cloud draws in full, each with its colour."""
    dots = "app.cloud.picture.full.map(({ row, colour }) => [app.scene.rows[row], colour])"
    return dict(page.evaluate(dots))


def pixel(page, row):
    """Where a row number is drawn on the canvas."""
    return page.evaluate("(row) => app.cloud.pixel(app.scene.rows.indexOf(row))", int(row))


def ink(page, row):
    """The colour that the canvas really has where a row is drawn."""
    read = f"([x, y]) => ({_RGB})(app.cloud.pen.getImageData(x, y, 1, 1).data)"
    return page.evaluate(read, pixel(page, row)).upper()


def area(page, colour):
    """How many pixels of the canvas have a colour."""
    count = """(rgb) => {
      const { width, height } = app.cloud.canvas;
      const data = new Uint32Array(app.cloud.pen.getImageData(0, 0, width, height).data.buffer);
      return data.filter((value) => (value & 0xffffff) === rgb).length;
    }"""
    return page.evaluate(count, int.from_bytes(bytes.fromhex(colour[1:]), "little"))


def written(page):
    """The texts that the canvas is drawn with."""
    return page.evaluate("""() => {
      const texts = [];
      app.cloud.pen.fillText = (text) => texts.push(text);
      app.cloud.draw();
      delete app.cloud.pen.fillText;
      return texts;
    }""")


def swatches(page, selector):
    """The text and the colour of each entry of a key."""
    entries = """(found) => found.map((swatch) =>
      [swatch.parentElement.textContent, swatch.style.getPropertyValue('--colour')])"""
    return dict(page.eval_on_selector_all(f"{selector} .swatch", entries))


def on_screen(page, place):
    page.locator("#cloud").scroll_into_view_if_needed()
    box = page.locator("#cloud").bounding_box()
    return box["x"] + place[0], box["y"] + place[1]


def point_at(page, row):
    page.mouse.move(*on_screen(page, pixel(page, row)))


def drag(page, start, end):
    page.mouse.move(*on_screen(page, start))
    page.mouse.down()
    page.mouse.move(*on_screen(page, end), steps=2)
    page.mouse.up()


@contextmanager
def fingers(page):
    """A function that sets where the fingers on the screen are."""
    session, started = page.context.new_cdp_session(page), []

    def touch(*places):
        kind = "touchMove" if started else "touchStart"
        points = [{"x": x, "y": y, "id": i} for i, (x, y) in enumerate(places)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        started.append(True)

    yield touch
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    session.detach()


def swipe(page, start, by):
    x, y = on_screen(page, start)
    with fingers(page) as touch:
        for share in (0, 0.3, 0.6, 1):
            touch((x + share * by[0], y + share * by[1]))


def go(page, layer):
    page.fill("#layer", str(layer))


def choose(page, name):
    """Click the bar of a feature."""
    page.locator(f"#barcode .bar:has(title:text-is('{name}'))").click()
