// A measure against depth. Choosing a place on it goes to that layer.

import { roundTicks } from "bettilens/camera.js";
import { byId, fill, html, svg, swatch } from "bettilens/dom.js";

const MARGIN = { left: 44, right: 12, top: 8, bottom: 24 };
const HEIGHT = 170;

export function drawChart(scene, state, show) {
  const chart = scene.charts[state.chart];
  const lines = linesOnShow(chart, state);
  const width = byId("chart").clientWidth - MARGIN.left - MARGIN.right;
  const pitch = width / scene.layers.length;
  const x = (layer) => MARGIN.left + (layer + 0.5) * pitch;

  const known = lines.flatMap(({ values }) => [...values]).filter(Number.isFinite);
  const low = known.reduce((a, b) => Math.min(a, b), 0);
  const high = known.reduce((a, b) => Math.max(a, b), 0) * 1.05 || 1;
  const y = (value) => MARGIN.top + (HEIGHT * (high - value)) / (high - low);

  const grid = roundTicks(low, high, 5, chart.whole ? 1 : 0).flatMap((tick) => [
    svg("line", {
      x1: MARGIN.left,
      x2: MARGIN.left + width,
      y1: y(tick),
      y2: y(tick),
      class: "grid",
    }),
    svg(
      "text",
      { x: MARGIN.left - 5, y: y(tick) + 4, "text-anchor": "end" },
      withUnit(chart, tick, 6),
    ),
  ]);
  const here = {
    x: x(state.layer - 0.5),
    y: MARGIN.top,
    width: pitch,
    height: HEIGHT,
    class: "here",
  };
  const curves = lines.map((line) => {
    const faint = state.label !== null && !line.labels.includes(state.label);
    const look = { d: path(line.values, x, y), stroke: line.colour, opacity: faint ? 0.3 : 1 };
    return svg(
      "path",
      { ...look, class: line.dashed ? "dashed" : "" },
      svg("title", {}, line.name),
    );
  });

  byId("chart").setAttribute("height", MARGIN.top + HEIGHT + MARGIN.bottom);
  fill("chart", svg("rect", here), grid, curves, layerNames(scene, x, pitch));
  byId("chart").onclick = ({ clientX }) => {
    const across = clientX - byId("chart").getBoundingClientRect().left - MARGIN.left;
    show({ layer: Math.floor(across / pitch) });
  };
  byId("measure").value = state.chart;
  fill("chart-note", chart.note);
  fill(
    "chart-key",
    lines.map((line) => keyEntry(chart, line, state.layer)),
  );
}

/** The lines about the classes on show; with room for few, about the chosen class alone. */
function linesOnShow({ lines, room }, state) {
  const shown = lines.filter(({ labels }) => !labels.some((i) => state.hidden.includes(i)));
  if (!room) return shown;
  const own = ({ labels }) => state.label === null || labels.includes(state.label);
  const solid = shown.filter((line) => !line.dashed && own(line)).slice(0, room);
  return [
    ...solid.map((line, rank) => ({ ...line, colour: lines[rank].colour })),
    ...shown.filter((line) => line.dashed),
  ];
}

/** A line that breaks where a value is missing. A value that stands alone is a dot. */
export function path(values, x, y) {
  const step = (value, i) => {
    if (!Number.isFinite(value)) return "";
    const place = `${x(i).toFixed(1)} ${y(value).toFixed(1)}`;
    return Number.isFinite(values[i - 1]) ? `L${place}` : `M${place}h0`;
  };
  return Array.from(values, step).join("");
}

function layerNames(scene, x, pitch) {
  const longest = Math.max(...scene.layers.map(({ short }) => short.length));
  const every = Math.ceil((6.5 * longest + 6) / pitch);
  const look = { y: MARGIN.top + HEIGHT + 16, "text-anchor": "middle" };
  return scene.layers.map(
    ({ short }, i) => i % every === every >> 1 && svg("text", { x: x(i), ...look }, short),
  );
}

function withUnit({ whole, percent }, value, digits) {
  if (whole) return String(value);
  return `${Number((percent ? 100 * value : value).toPrecision(digits))}${percent ? "%" : ""}`;
}

function keyEntry(chart, { name, colour, dashed, values, errors }, layer) {
  const error = errors?.[layer] > 0 ? ` ± ${withUnit(chart, errors[layer], 2)}` : "";
  const value = Number.isFinite(values[layer])
    ? `: ${withUnit(chart, values[layer], 2)}${error}`
    : "";
  return html("span", {}, swatch(colour, dashed ? "line dashed" : "line"), name + value);
}
