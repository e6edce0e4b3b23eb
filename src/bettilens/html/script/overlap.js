// Beside the cloud: which classes mix in this layer, and the rows that lie between them.

import { byId, chip, fill, html } from "bettilens/dom.js";
import { rowCard } from "bettilens/rows.js";

const MOST_ROWS = 24;
const LEAST_OVERLAP = 25; // percent

export function drawOverlap(scene, state, show) {
  const { overlap } = scene.layers[state.layer];
  byId("overlap").hidden = state.label !== null;
  byId("bridges").hidden = !overlap;
  if (!overlap) return;

  const everyOther = (pair) => [...scene.classes.keys()].filter((label) => !pair.includes(label));
  const isAlone = (pair) =>
    String(everyOther(pair)) === String(state.hidden.toSorted((a, b) => a - b));
  const choose = (pair) => show({ hidden: isAlone(pair) ? [] : everyOther(pair) });
  if (state.label === null) {
    drawMatrix(scene, overlap, choose);
    const chips = overlap.pairs.map(({ pair, text }) =>
      chip(`pair-${pair.join("-")}`, isAlone(pair), () => choose(pair), text),
    );
    fill("pairs", chips.length ? chips : scene.noneMixed);
  }
  drawBridges(scene, state, overlap);
}

function drawMatrix(scene, { labels, digits, codes }, choose) {
  const { colours, darkFrom } = scene.overlapRamp;
  const short = (label) => scene.classes[label].short;
  const whole = (label) => scene.classes[label].label;
  const some = labels.length < scene.classes.length;
  const caption = `Overlap in percent${some ? `, of the ${labels.length} classes that mix most` : ""}`;
  const roomy = labels.length <= 12;
  const rows = labels.slice(1).map((label, below) => {
    const cells = labels.slice(0, below + 1).map((other, column) => {
      const at = (below + 1) * labels.length + column;
      const look = {
        title: `${whole(other)} and ${whole(label)}: ${digits[at]}%`,
        style: `background:${colours[codes[at]]};color:${codes[at] >= darkFrom ? "white" : "inherit"}`,
        onclick: () => choose([other, label]),
      };
      return html("td", look, roomy && digits[at]);
    });
    return html("tr", {}, html("th", { title: whole(label) }, short(label)), cells);
  });
  const names = labels.slice(0, -1).map((label) => html("th", {}, html("span", {}, short(label))));
  byId("matrix").classList.toggle(
    "upright",
    labels.some((label) => short(label).length > 2),
  );
  fill(
    "matrix",
    html("caption", {}, caption),
    html("tbody", {}, rows),
    html("tfoot", {}, html("tr", {}, html("td"), names)),
  );
}

/** The rows on show that lie most among another class on show. */
export function bridgingRows(scene, state, { rows, among }) {
  const shown = (label) => label >= 0 && !state.hidden.includes(label);
  const bridges = (row) => {
    const pair = [scene.rowClasses[row], among[row]];
    return pair.every(shown) && [null, pair[0]].includes(state.label);
  };
  return [...rows.keys()]
    .filter((row) => rows[row] >= LEAST_OVERLAP && bridges(row))
    .sort((a, b) => rows[b] - rows[a]);
}

function drawBridges(scene, state, overlap) {
  const rows = bridgingRows(scene, state, overlap).slice(0, MOST_ROWS);
  const cards = rows.map((row) => {
    const other = scene.classes[overlap.among[row]].name;
    const where = overlap.rows[row] > 50 ? "among" : "near";
    return rowCard(scene, row, `${where} ${other} (${overlap.rows[row]}%)`);
  });
  fill("bridge-rows", cards.length ? cards : "None of the rows on show lies near another class.");
}
