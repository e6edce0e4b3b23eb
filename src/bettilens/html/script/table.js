// The table of numbers, which follows the layer, and the search for a layer by name.

import { byId, fill } from "bettilens/dom.js";

const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const tableRows = () => [...byId("summary").tBodies[0].rows];

/** The positions of the layers whose names hold every word of a query, in any case. */
export function matchingLayers(scene, query) {
  const words = query.toLowerCase().split(/\s+/);
  const matches = (name) => words.every((word) => name.toLowerCase().includes(word));
  return [...scene.layers.keys()].filter((layer) => matches(scene.layers[layer].name));
}

/** The table is one stop for the Tab key, and the arrow keys move within it. */
export function watchTable(scene, current, show) {
  const all = scene.classes.length > 1 ? null : 0;
  byId("summary").tBodies[0].onclick = ({ target }) => {
    const cell = target.closest("td, th");
    if (!cell) return;
    const label = "label" in cell.dataset ? Number(cell.dataset.label) : all;
    show({ layer: cell.parentElement.sectionRowIndex, label });
    byId("explorer").scrollIntoView();
  };
  byId("summary").onkeydown = (event) => {
    if (event.key === "Enter") event.target.click();
    if (!(event.key in STEPS) || event.altKey) return;
    event.preventDefault();
    const [down, right] = STEPS[event.key];
    const layers = matchingLayers(scene, byId("search").value);
    const layer = layers[layers.indexOf(current().layer) + down] ?? current().layer;
    const label = Math.min((current().label ?? -1) + right, scene.classes.length - 1);
    show({ layer, label: label < 0 ? all : label });
    byId("summary").querySelector(".current").focus({ preventScroll: true });
  };
}

/** Typing goes to a layer that matches and narrows the table. Enter goes to the next one. */
export function watchSearch(scene, current, show) {
  const search = (onward) => {
    const query = byId("search").value.trim();
    const layers = matchingLayers(scene, query);
    for (const row of tableRows()) row.hidden = !layers.includes(row.sectionRowIndex);
    fill("found", query && `${layers.length} of ${scene.layers.length} layers`);
    const exact = onward ? undefined : layers.find((i) => scene.layers[i].name === query);
    const next = layers.find((layer) => layer >= current().layer + onward);
    show({ layer: exact ?? next ?? layers[0] ?? current().layer });
  };
  byId("search").oninput = () => search(0);
  byId("search").onkeydown = ({ key }) => {
    if (key === "Enter") search(1);
  };
}

export function markTable(state) {
  const was = byId("summary").querySelector(".current");
  was?.classList.remove("current");
  was?.removeAttribute("tabindex");
  const row = tableRows()[state.layer];
  const cell = row.querySelector(`[data-label="${state.label}"]`) ?? row.cells[0];
  cell.classList.add("current");
  cell.tabIndex = 0;
  if (cell !== was && !row.hidden) reveal(cell, row.cells[0]);
}

/** Scroll the table alone, so that a cell is clear of the headings and the names. */
function reveal(cell, name) {
  const box = byId("summary").parentElement;
  const top = cell.offsetTop - byId("summary").tHead.offsetHeight;
  const bottom = cell.offsetTop + cell.offsetHeight - box.clientHeight;
  if (box.scrollTop > top || box.scrollTop < bottom) box.scrollTop = (top + bottom) / 2;
  if (cell === name) return;
  const right = cell.offsetLeft + cell.offsetWidth - box.clientWidth;
  box.scrollLeft = Math.min(Math.max(box.scrollLeft, right), cell.offsetLeft - name.offsetWidth);
}
