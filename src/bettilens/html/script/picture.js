// What the cloud shows in a state: which view, and how each row and mark is drawn.

import { runAt } from "bettilens/data.js";
import { cellOf, chosenOf } from "bettilens/state.js";

const CONTEXT = 0;
const FADED = 1;
const FULL = 2;

/** The view that the reader asked for, or else that of the chosen loop, or else the usual one. */
export function viewOf(scene, state) {
  const views = viewsOf(scene, state);
  const usual = (cellOf(scene, state) ?? scene.layers[state.layer]).view;
  const named = (name) => views.find((view) => view.name === name);
  return (
    named(state.view) ?? views.find(({ loop }) => loop && loop === state.chosen) ?? named(usual)
  );
}

export function viewsOf(scene, state) {
  return scene.layers[state.layer].views.filter(({ label }) => [null, state.label].includes(label));
}

export function paintOf(scene, state) {
  const { paints } = scene.layers[state.layer];
  const named = (name) => paints.find((paint) => scene.paints[paint.key].name === name);
  const usual = state.label === null ? "class" : (chosenOf(scene, state)?.kind ?? "feature");
  const paint = named(state.paint) ?? named(usual);
  const key = scene.paints[paint.key];
  return { ...key, ...paint, colours: state.label === null ? key.together : key.colours };
}

/** The rows to light up, or null if nothing is chosen. */
export function litRows(scene, state) {
  const unit = cellOf(scene, state)?.units[state.unit];
  const chosen = chosenOf(scene, state);
  return unit?.rows ?? (chosen ? runAt(chosen.runs, state.layer).rows : null);
}

export function compose(scene, state) {
  const view = viewOf(scene, state);
  const paint = paintOf(scene, state);
  const lit = litRows(scene, state);
  const hidden = new Set(state.hidden);
  const placed = (row) => view.points[3 * row] !== scene.absent;
  const cells = scene.layers[state.layer].cells.filter(
    (_, label) => !hidden.has(label) && [null, label].includes(state.label),
  );

  const dots = [[], [], []];
  const isLit = lit && new Set(lit);
  const part = chosenOf(scene, state);
  const chosen = state.unit === null && paint.name === part?.kind && part;
  scene.rowClasses.forEach((label, row) => {
    if (hidden.has(label) || !placed(row)) return;
    const own = [null, label].includes(state.label);
    if (!own && paint.name !== "class") {
      dots[CONTEXT].push({ row, colour: scene.colours.others, code: null });
      return;
    }
    const code = paint.codes[row];
    const colour = paint.colours[code] ?? scene.colours.unpainted;
    if (!own || (lit && !isLit.has(row))) dots[FADED].push({ row, colour, code });
    else if (chosen) dots[FULL].push({ row, colour: chosen.colour, code: null });
    else dots[FULL].push({ row, colour, code });
  });

  const [context, faded, full] = dots;
  if (paint.stacked) full.sort((a, b) => a.code - b.code);
  const cycles = state.label !== null && paint.name === "feature" ? cells[0].cycles : [];
  // A unit's rows lie under its crosses, so the other units' crosses make way.
  const marked = (row) => placed(row) && (state.unit === null || (isLit?.has(row) ?? true));
  return {
    view,
    paint,
    chosen,
    context,
    faded,
    full,
    radius: Math.min(Math.max(70 / Math.sqrt(full.length + faded.length), 1.8), 4),
    glued: cells.flatMap((cell) => [...cell.glued]).filter(placed),
    torn: cells.flatMap((cell) => cell.torn).filter((pair) => pair.every(marked)),
    piles: cells.flatMap((cell) => cell.pile ?? []).filter(({ row }) => placed(row)),
    cycles: cycles.filter(({ name }) => !lit || name === state.chosen),
  };
}
