// Beside the cloud of one class: its barcode, its features and clusters, and what the step did.

import { drawBarcode } from "bettilens/barcode.js";
import { runAt } from "bettilens/data.js";
import { byId, chip, counted, fill, html, swatch } from "bettilens/dom.js";
import { cellOf, chosenOf } from "bettilens/state.js";

export function drawDetails(scene, state, paint, show) {
  const cell = cellOf(scene, state);
  byId("details").hidden = !cell;
  if (!cell) return;

  const chosen = chosenOf(scene, state);
  const choose = (name) => show({ chosen: name === state.chosen ? null : name, unit: null });
  // While the cloud's colours show something else, a bar's own would seem to match them.
  const ink = (kind, colour) => (kind === paint.name ? colour : scene.colours.ink);
  const look = (kind) => ({
    width: byId("details").clientWidth,
    noiseColour: scene.colours.noise,
    ink: (colour) => ink(kind, colour),
    chosen: chosen?.name ?? null,
    choose,
  });
  fill("evidence", cell.evidence);
  drawBarcode("barcode", cell.bars, scene.axis, 104, look("feature"));
  byId("clustering").hidden = !cell.peaks;
  if (cell.peaks) {
    fill("cluster-count", counted(cell.peaks.counted.length, "cluster"));
    drawBarcode("peaks", cell.peaks, cell.peaks.axis, 64, look("cluster"));
  }
  drawParts(scene, state, ink, choose);
  drawStory(state, chosen, show);

  const sentences = cell.verdicts.map((sentence) => html("li", {}, sentence));
  fill("step-name", sentences.length + cell.units.length > 0 && "What this step did");
  fill("verdict", sentences);
  drawUnits(cell.units, state, show);
}

function drawParts(scene, state, ink, choose) {
  const chips = { feature: [], cluster: [], elsewhere: [] };
  scene.classes[state.label].parts.forEach(({ name, kind, colour, runs }, i) => {
    const { status } = runAt(runs, state.layer);
    const here = status === "shown" || status === "hidden";
    const words = [swatch(ink(kind, colour)), name, status === "hidden" && " (no bar)"];
    const made = chip(`part-${i}`, name === state.chosen, () => choose(name), ...words);
    chips[here ? kind : "elsewhere"].push(made);
  });
  fill("features", chips.feature);
  fill("clusters", chips.cluster);
  fill("other-parts", chips.elsewhere);
  fill("other-count", `${chips.elsewhere.length} more in other layers`);
  byId("elsewhere").hidden = chips.elsewhere.length === 0;
}

function drawStory(state, chosen, show) {
  if (!chosen)
    return fill("story", html("p", { class: "small" }, "Choose a bar to light up its rows."));
  const { status, count, rows } = runAt(chosen.runs, state.layer);
  const lit = counted(count, "row") + (rows.length < count ? ` (${rows.length} drawn)` : "");
  const here = {
    shown: `Lit: its ${lit} here.`,
    hidden: `Lit: its ${lit} here, where the layer's distances do not show it.`,
    before: `It is not made yet. Lit: the ${lit} that it will hold.`,
    after: `It is not in this layer. Lit: the ${lit} that it last held.`,
  };
  const events = chosen.story.map(({ layer, text }, i) => {
    const look = { id: `event-${i}`, "aria-current": layer === state.layer };
    return html("li", {}, html("button", { ...look, onclick: () => show({ layer }) }, text));
  });
  const clear = html("button", { id: "clear", onclick: () => show({ chosen: null }) }, "Light all");
  fill(
    "story",
    html("h3", {}, chosen.name),
    html("ol", {}, events),
    html("p", { id: "lit", class: "small" }, `${here[status]} `, clear),
  );
}

function drawUnits(units, state, show) {
  byId("step").hidden = units.length === 0;
  fill("unit-count", counted(units.length, "unit"), " glued or cut");
  const items = units.map(({ text, rows }, unit) => {
    if (!rows) return html("li", {}, text);
    const pressed = unit === state.unit;
    const onclick = () => show({ unit: pressed ? null : unit });
    const look = { id: `unit-${unit}`, "aria-pressed": pressed, onclick };
    return html("li", {}, html("button", look, text));
  });
  fill("units", items);
}
