// Rows as the reader knows them: number, class, picture and text.

import { byId, counted, fill, html } from "bettilens/dom.js";

const MOST_IN_TOOLTIP = 3;

/** One row, with a line of `more` about it. */
export function rowCard(scene, row, more) {
  const picture = scene.images && html("img", { src: scene.images[row], alt: "" });
  const name = scene.classes.length > 1 ? `, ${scene.classes[scene.rowClasses[row]].name}` : "";
  const words = html(
    "div",
    {},
    html("strong", {}, `row ${scene.rows[row]}`),
    name,
    more && html("div", {}, more),
    scene.texts && html("div", { class: "text" }, scene.texts[row]),
  );
  return html("div", { class: "row" }, picture, words);
}

/** Show the rows that lie at a pixel of the cloud, or with none hide the tooltip. */
export function showTooltip(scene, cloud, pixel) {
  const rows = pixel ? cloud.rowsAt(pixel) : [];
  const tooltip = byId("tooltip");
  tooltip.hidden = rows.length === 0;
  if (tooltip.hidden) return;

  const cards = rows
    .slice(0, MOST_IN_TOOLTIP)
    .map((row) => rowCard(scene, row, painted(cloud.picture.paint, row)));
  fill("tooltip", rows.length > 1 && html("p", {}, tally(scene, rows)), cards);

  const { clientWidth, clientHeight } = cloud.canvas;
  const beside = (at, size, room) => {
    const start = at + 14 + size <= room ? at + 14 : at - 14 - size;
    return `${Math.max(start, 0)}px`;
  };
  tooltip.style.left = beside(pixel[0], tooltip.offsetWidth, clientWidth);
  tooltip.style.top = beside(pixel[1], tooltip.offsetHeight, clientHeight);
}

function painted(paint, row) {
  if (paint.name === "class" || paint.codes[row] < 0) return "";
  if (paint.values)
    return `${paint.name}: ${Number(paint.values[row].toPrecision(6))}${paint.unit}`;
  return `${paint.prefix}${paint.names[paint.codes[row]]}`;
}

function tally(scene, rows) {
  const sampled = scene.rows.length < scene.allRows ? ", of those drawn" : "";
  const total = `${counted(rows.length, "row")} on this spot${sampled}`;
  const byClass = [...Map.groupBy(rows, (row) => scene.rowClasses[row])];
  if (byClass.length === 1) return total;
  if (byClass.length > 4) return `${total}, from ${byClass.length} classes`;
  const share = ([label, own]) =>
    `${own.length.toLocaleString("en")} of ${scene.classes[label].name}`;
  return `${total}: ${byClass.map(share).join(", ")}`;
}
