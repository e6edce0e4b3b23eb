"""What a reader does with the page, in Chromium."""

import re
from html import escape

import numpy as np
import pytest
from drawn_reports import (
    AWKWARD,
    N,
    awkward,
    blobs,
    circle,
    cut_then_glued,
    large,
    months,
    one_circle,
    split_then_relu,
    squeezed,
    two_circles,
    two_peaks,
)
from page_reader import (
    SHARE,
    area,
    choose,
    drag,
    fingers,
    go,
    ink,
    lit,
    on_screen,
    pixel,
    point_at,
    swatches,
    swipe,
    written,
)
from playwright.sync_api import expect
from sample_reports import VERSION_1

import bettilens as bl
from bettilens.plots.style import CUT, GLUE
from bettilens.results.findings import class_findings


def test_the_main_path_needs_no_webgl(open_page):
    page, (x, y) = open_page(split_then_relu()), two_circles()
    assert page.evaluate("document.createElement('canvas').getContext('webgl')") is None
    assert page.inner_text("#explorer h2") == "input (1, 1)"
    choose(page, "loop 1")
    assert set(lit(page)) == set(np.flatnonzero(y == "cut"))

    go(page, 2)
    assert "projected axis 2" in written(page)
    go(page, 1)
    assert page.inner_text("#explorer h2") == "split (4, 0) cut"
    assert split_then_relu().verdicts("split", "cut")[0] in page.inner_text("#verdict")
    quadrants = set()
    for bar in page.locator("#barcode .bar").all():
        bar.click()
        (quadrant,) = set((x[list(lit(page))] > 0) @ [1, 2])
        quadrants.add((quadrant, len(lit(page))))
    assert quadrants == {(quadrant, N // 4) for quadrant in range(4)}
    page.click("#clear")
    assert len(lit(page)) == N

    page.locator("#summary td").last.click()
    assert page.inner_text("#explorer h2") == "relu (1, 0) glue"
    assert area(page, GLUE) > 100


def test_ten_classes_show_where_they_part_and_which_pair_stays_mixed(open_page):
    report = blobs()
    page = open_page(report)
    assert page.locator("#findings li").all_text_contents() == class_findings(report)
    assert page.locator("#measure option:checked").inner_text() == "overlap of pairs"
    curves = page.evaluate("app.scene.charts[0].lines.map((line) => [...line.values])")
    np.testing.assert_allclose(curves[0], [report.overlap(at)[4][9] for at in report.layers], 1e-6)
    assert curves[-1][0] > 0.4 and curves[-1][-1] < 0.05

    chart = page.locator("#chart")
    chart.click(position={"x": chart.bounding_box()["width"] - 30, "y": 50})
    assert page.inner_text("#name") == "logits"
    pair = f"4 and 9: {report.overlap('logits')[4][9]:.0%}"
    assert pair in page.locator("#summary tbody tr").last.inner_text()
    page.locator("#pairs button").get_by_text(pair).click()
    assert {row // 30 for row in lit(page)} == {4, 9}
    bridges = re.findall(r"row (\d+), class (\d)\s+\w+ class (\d)", page.inner_text("#bridges"))
    assert {frozenset(pair) for _, *pair in bridges} == {frozenset("49")}
    overlaps = report.row_overlap("logits")[[int(row) for row, *_ in bridges]]
    assert overlaps.round(2).is_monotonic_decreasing
    assert [text[:7] for text in swatches(page, "#chart-key")] == ["4 and 9", "mean of"]

    page.click("#show-4")
    assert {row // 30 for row in lit(page)} == {9}
    page.click("#show-all")
    assert len(lit(page)) == 300


def test_a_cut_lists_every_unit_with_the_loops_that_it_cut(open_page):
    # Units 0 to 3 pass through zero on the first circle only, and units 4 to 6 on the second.
    turns = np.array([0.1, 0.9, 1.7, 2.5, 0.3, 1.3, 2.3])
    x = np.r_[circle(), circle((40, 90))]
    wide = x @ [np.cos(turns), np.sin(turns)]
    wide[:, 4:] -= wide[N:, 4:].mean(axis=0)
    report = bl.analyze_arrays({"input": wide, "act": wide + np.sign(wide)}, n_jobs=1)
    loops = {int(f.rows[0] >= N): f.name for f in report.features() if f.dim}
    page = open_page(report)
    go(page, 1)
    told = {int(text.split()[1]): text for text in page.locator("#units li").all_inner_texts()}
    assert sorted(told) == list(range(7))
    assert all(text.endswith(f"and cut {loops[unit >= 4]}.") for unit, text in told.items())
    page.get_by_text(told[5]).click()
    assert 0 < abs(wide[list(lit(page)), 5]).max() < 0.2


def test_tears_are_large_and_the_axes_have_a_zero(open_page):
    page = open_page(one_circle("jump"))
    assert area(page, CUT) == 0
    go(page, 1)
    assert area(page, CUT) > 4 * 30
    assert "torn apart" in swatches(page, "#key")
    assert written(page).count("0") == 2
    assert {"-1", "1", "unit 0", "unit 1"} <= set(written(page))


def test_a_turn_outlasts_a_release_outside_and_a_flat_layer_and_reset_undoes_it(open_page):
    page = open_page(split_then_relu())
    go(page, 3)
    home = pixel(page, 0)
    drag(page, (300, 200), (900, 260))
    turned = pixel(page, 0)
    page.mouse.move(*on_screen(page, (100, 100)))
    assert pixel(page, 0) == turned != home
    for layer in (0, 3):
        go(page, layer)
    assert pixel(page, 0) == turned
    page.click("#reset")
    assert pixel(page, 0) == home


def test_a_finger_turns_the_cloud_for_good_and_two_zoom_it(open_page):
    page = open_page(split_then_relu(), phone=True)
    go(page, 3)
    home = pixel(page, 0)
    swipe(page, (100, 150), (120, 0))
    page.wait_for_function("() => app.state.camera.turn > 0")
    for layer in (2, 3):
        go(page, layer)
    assert pixel(page, 0) != home
    x, y = on_screen(page, (180, 150))
    with fingers(page) as touch:
        for span in (30, 50, 70, 90):
            touch((x - span, y), (x + span, y))
    page.wait_for_function("() => app.state.camera.zoom > 1.5")


def test_a_zoom_is_kept_whole_or_reset_if_the_next_class_is_out_of_the_frame(open_page):
    page, (x, y) = open_page(split_then_relu()), two_circles()
    rows = np.argsort(np.where(y == "cut", x.sum(axis=1), np.inf))[[0, 30]]
    home = np.array([pixel(page, row) for row in rows])
    page.click("#zoom-in")
    page.select_option("#class", label="glued")
    zoomed = np.array([pixel(page, row) for row in rows])
    np.testing.assert_allclose(zoomed[0] - zoomed[1], 1.5 * (home[0] - home[1]))

    page.select_option("#class", label="cut")
    point_at(page, rows[0])
    page.keyboard.down("Control")
    for _ in range(5):
        zoom = page.evaluate("app.state.camera.zoom")
        page.mouse.wheel(0, -100)
        page.wait_for_function(f"() => app.state.camera.zoom > {zoom}")
    page.keyboard.up("Control")
    np.testing.assert_allclose(pixel(page, rows[0]), zoomed[0], atol=5)
    page.select_option("#class", label="glued")
    np.testing.assert_allclose([pixel(page, row) for row in rows], home)


def test_a_component_stays_lit_before_and_after_its_life_and_its_story_counts_true(open_page):
    report = cut_then_glued()
    arc = next(f for f in report.features() if f.born == "cut")
    whole = next(f for f in report.features() if f.dim == 0 and len(f.rows) == N)
    page = open_page(report)
    go(page, 1)
    choose(page, arc.name)
    for layer, words in [
        (1, "its 60 rows"),
        (2, "60 rows that it last"),
        (0, "60 rows that it will"),
    ]:
        go(page, layer)
        assert sorted(lit(page)) == arc.rows.tolist()
        assert words in page.inner_text("#lit")
    birth, end = page.locator("#story li").all_inner_texts()
    assert birth == f"cut cut it off {whole.name}, with 60 rows."
    assert re.fullmatch(r"glue glued it onto component \d\.", end)

    choose(page, whole.name)
    events = page.locator("#story li button").all()
    assert re.search(r"cut components \d, \d and \d off it", events[1].inner_text())
    for event, count in zip(events, (N, 60, N), strict=False):
        event.click()
        assert f"{count} rows" in event.inner_text()
        assert len(lit(page)) == count


def test_25_classes_have_a_true_key_and_the_colours_change_under_a_chosen_bar(open_page):
    page = open_page(blobs(25, 8))
    go(page, 2)
    key = swatches(page, "#classes")
    assert len(set(key.values())) == 25
    assert all(key[f"class {row // 8}"] == colour for row, colour in lit(page).items())
    for label in set(range(25)) - {17}:
        page.locator(f"#show-{label}").dispatch_event("click")
    point_at(page, 17 * 8)
    assert f"row {17 * 8}, class 17" in page.inner_text("#tooltip")
    assert ink(page, 17 * 8) == key["class 17"] != key["class 7"]

    page.select_option("#class", "17")
    page.locator("#barcode .bar").first.click()
    before = lit(page)
    page.select_option("#colour", "class")
    assert lit(page) == dict.fromkeys(before, key["class 17"]) != before


def test_a_bars_colour_is_on_its_own_rows_and_every_colour_has_a_key(open_page):
    page = open_page(cut_then_glued())
    for layer in range(3):
        go(page, layer)
        worn, own = lit(page), {}
        assert set(worn.values()) <= set(swatches(page, "#key").values())
        for bar in page.locator("#barcode .bar").all():
            bar.click()
            own.setdefault(bar.get_attribute("fill"), set()).update(lit(page))
            page.keyboard.press("Escape")
        assert own == {tint: {row for row in worn if worn[row] == tint} for tint in worn.values()}


def test_the_rows_on_one_spot_are_counted(open_page):
    page = open_page(cut_then_glued())
    go(page, 2)
    point_at(page, 0)
    assert page.inner_text("#tooltip p") == f"{N} rows on this spot"
    assert f"{N} rows on one point" in swatches(page, "#key")


def test_97_layers_are_searched_by_name_and_the_table_follows(open_page):
    page = open_page(large(97, 2))
    go(page, 80)
    uncovered = """() => ['.current', 'tr:has(.current) th', '#summary th'].every((selector) => {
      const cell = document.querySelector(selector), box = cell.getBoundingClientRect();
      return cell.contains(document.elementFromPoint(box.x + 4, box.y + box.height / 2));
    })"""
    page.evaluate("document.querySelector('.scroll').scrollIntoView()")
    assert page.evaluate(uncovered)
    stops = "[...document.querySelectorAll('#summary *')].filter((e) => e.tabIndex >= 0).length"
    assert page.evaluate(stops) == 1
    page.focus(".current")
    for key in ("ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    assert page.evaluate("[app.state.layer, app.state.label]") == [81, 1]

    page.fill("#search", "Stages.3 conv")
    assert page.inner_text("#name") == "encoder.stages.3.layers.0.convolution"
    assert page.locator("#summary tbody tr:visible").count() == 10
    page.keyboard.press("Enter")
    assert page.inner_text("tr:has(.current) th") == "encoder.stages.3.layers.1.convolution"
    page.fill("#search", "decoder")
    assert page.inner_text("#found") == "0 of 97 layers"


def test_a_phone_shows_the_cells_and_scrolls_past_the_cloud(open_page):
    page = open_page(large(97, 2), phone=True)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.select_option("#class", "1")
    name, cell = (page.locator(at).bounding_box() for at in ("tr:has(.current) th", ".current"))
    assert name["x"] + name["width"] <= cell["x"] + 1 and cell["x"] + cell["width"] <= 390
    assert name["width"] < 150
    on_screen(page, (0, 0))
    before = page.evaluate("scrollY")
    swipe(page, (150, 250), (0, -150))
    page.wait_for_function(f"() => scrollY > {before} + 50")


def test_arrow_keys_change_the_layer_and_the_link_keeps_the_view(open_page):
    page = open_page(split_then_relu())
    choose(page, "loop 1")
    for key in ("ArrowRight",) * 3 + ("ArrowLeft",):
        page.keyboard.press(key)
    assert page.inner_text("#name") == "lift"
    page.click("#show-1")
    page.select_option("#colour", "class")
    drag(page, (300, 200), (350, 260))
    before = lit(page), page.inner_text("#explorer"), pixel(page, min(lit(page)))
    page.wait_for_function("() => location.hash.includes(app.state.camera.turn.toPrecision(6))")
    page.reload()
    page.evaluate(SHARE)
    page.mouse.move(0, 0)
    assert (lit(page), page.inner_text("#explorer")) == before[:2]
    assert pixel(page, min(lit(page))) == pytest.approx(before[2], abs=0.01)
    page.evaluate("location.hash = 'layer=split'")
    expect(page.locator("#name")).to_have_text("split")


def test_a_row_shows_its_own_picture_and_text(open_page):
    greys = np.arange(61) * 4
    images = np.ones((61, 8, 8), np.uint8) * greys[:, None, None].astype(np.uint8)
    texts = [f"<b>{row}</b> &amp; </script>" for row in range(61)]
    page = open_page(awkward(), images=images, texts=texts, color=np.arange(61) / 8)
    point_at(page, 23)
    assert page.inner_text("#tooltip .text") == texts[23]
    assert "value: 2.875" in page.inner_text("#tooltip")
    grey = page.evaluate("""async () => {
      const image = document.querySelector('#tooltip img');
      const pen = new OffscreenCanvas(8, 8).getContext('2d');
      await image.decode();
      pen.drawImage(image, 0, 0);
      return pen.getImageData(4, 4, 1, 1).data[0];
    }""")
    assert grey == pytest.approx(greys[23], abs=2)


def test_the_page_works_in_a_sandboxed_frame(open_page, tmp_path):
    page = open_page(one_circle("jump"))
    whole = (tmp_path / "new" / "report.html").read_text("utf-8")
    page.goto("about:blank")
    page.set_content(
        f'<iframe sandbox="allow-scripts" srcdoc="{escape(whole)}" width=900 height=700>'
    )
    frame = page.frame_locator("iframe")
    frame.locator("#next").click()
    expect(frame.locator("#betti")).to_have_text("(4, 0) cut")


def test_names_stay_text(open_page):
    page = open_page(awkward(), title="<i>run</i>")
    assert page.title() == page.inner_text("h1") == "<i>run</i>"
    assert page.locator("#summary tbody th").all_inner_texts() == list(AWKWARD)
    page.select_option("#class", label=AWKWARD[1])
    for depth, name in enumerate(AWKWARD):
        go(page, depth)
        assert page.inner_text("#name") == name
        assert list(lit(page)) == [60]
    page.select_option("#class", label="all classes")
    assert f"class {AWKWARD[1]}" in swatches(page, "#classes")
    assert page.locator("b, i").count() == 0


def test_true_numbers_stand_beside_the_shown_ones_with_their_sizes(open_page):
    page = open_page(squeezed())
    go(page, 1)
    assert (
        page.inner_text("#betti") == page.inner_text(".current") == "(1, 7) [6 tiny] shows (1, 1)"
    )
    assert "Loops span 0.2% to 90% of the data." in page.inner_text("#evidence")
    assert page.inner_text("#features").count("(no bar)") == 6
    assert "class 0" not in page.inner_text("body")


def test_a_cluster_has_a_bar_and_is_followed_back(open_page):
    page = open_page(two_peaks())
    go(page, 1)
    page.click("#cluster-count")
    page.locator("#peaks .bar").last.click()
    assert set(lit(page).values()) == {page.get_attribute("#peaks .chosen", "fill")}
    go(page, 0)
    assert sorted(lit(page)) == list(range(200, 300))
    assert "parts from cluster 0 in act, with 100 rows" in page.inner_text("#story")


def test_a_ring_is_shown_in_its_plane_and_its_angles_follow_the_rows(open_page):
    page = open_page(months())
    go(page, 1)
    assert page.input_value("#view") == "plane of the ring"
    places = np.array([pixel(page, row) for row in range(144)]).reshape(12, 12, 2).mean(axis=1)
    radii = np.linalg.norm(places - places.mean(axis=0), axis=1)
    assert radii.std() < 0.1 * radii.mean()
    page.select_option("#colour", "angle")
    worn = lit(page)
    go(page, 0)
    assert lit(page) == worn and len(set(worn.values())) >= 12


def test_a_report_from_an_old_file_has_a_page(open_page):
    page = open_page(bl.load(VERSION_1))
    page.select_option("#class", label="right")
    go(page, 2)
    assert page.inner_text("#explorer h2") == "split (2, 0) cut"
    assert page.locator("#units li").count() == 1
    page.select_option("#class", label="all classes")
    assert page.locator("#colour option").all_inner_texts() == ["feature", "class"]
    assert len(lit(page)) == 120
