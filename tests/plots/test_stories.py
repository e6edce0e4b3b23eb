import numpy as np
from drawn_reports import N, circle, cut_then_glued

import bettilens as bl
from bettilens.plots.scene.stories import feature_parts
from bettilens.plots.scene.tracks import Tracks


def test_living_components_share_out_the_rows_through_a_cut_and_a_merge():
    tracks = Tracks(cut_then_glued(), None)
    for layer, sizes in [("input", [120, N]), ("cut", [60] * 4 + [120]), ("glue", [120, N])]:
        held = [tracks.held(f, layer) for f in tracks.living(layer) if f.dim == 0]
        assert sorted(map(len, held)) == sizes
        assert sorted(np.concatenate(held)) == list(range(N + 120))


def test_the_two_loops_of_one_component_have_their_own_colours():
    eight = np.r_[circle((-1, 0)), circle((1, 0))]
    tracks = Tracks(bl.analyze_arrays({"input": eight}), None)
    assert len(set(tracks.colours)) == len(tracks.features) == 3
    assert set(tracks.owners("input")) == {0}


def test_a_loops_story_names_the_units_that_cut_it():
    parts = feature_parts(Tracks(cut_then_glued(), None))
    cut, kept = sorted((part for part in parts if "loop" in part.name), key=lambda p: p.statuses)
    assert cut.statuses == ["shown", "after", "after"]
    assert cut.story == [
        ("input", f"It is in input, along {N} rows."),
        ("cut", "cut cut it, at units 0 and 1."),
    ]
    assert kept.story[-1] == ("glue", "No step ends it.")
