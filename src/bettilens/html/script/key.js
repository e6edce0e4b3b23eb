// Under the cloud: the classes to show or hide, and what each colour and mark means.

import { chip, counted, fill, html, swatch } from "bettilens/dom.js";

export function drawKey(scene, state, picture, show) {
  if (scene.classes.length > 1) drawClasses(scene, state, picture.paint, show);
  fill("key", markKey(scene, picture), colourKey(scene, state, picture));

  const { view } = picture;
  const sampled = scene.rows.length < scene.allRows;
  const notes = [
    view.note,
    view.axes.length === 3 ? "Drag to turn it, and with Shift to move it." : "Drag to move it.",
    "Pinch, or scroll with Ctrl, to zoom.",
    sampled &&
      `Showing ${scene.rows.length.toLocaleString("en")} of ${counted(scene.allRows, "row")}.`,
  ];
  fill("note", notes.filter(Boolean).join(" "));
}

function drawClasses(scene, state, paint, show) {
  const chips = scene.classes.map(({ name, colour }, label) => {
    const hidden = state.hidden.includes(label);
    const others = state.hidden.filter((other) => other !== label);
    const toggle = () => show({ hidden: hidden ? others : [...others, label] });
    return chip(`show-${label}`, !hidden, toggle, paint.name === "class" && swatch(colour), name);
  });
  const all = html("button", { id: "show-all", onclick: () => show({ hidden: [] }) }, "Show all");
  fill("classes", html("span", {}, "Show or hide:"), chips, state.hidden.length > 0 && all);
}

const entry = (text, colour, shape) => html("span", {}, swatch(colour, shape), text);

function colourKey(scene, state, { paint, chosen, context, faded, full }) {
  const worn = new Set([...faded, ...full].map(({ code }) => code));
  const entries = [];
  if (chosen) entries.push(entry(chosen.name, chosen.colour));
  if (paint.ticks) entries.push(ramp(paint));
  else if (paint.name !== "class") {
    const names = state.label === null ? paint.longNames : paint.names;
    const codes = [...worn].filter((code) => code !== null && code >= 0).sort((a, b) => a - b);
    entries.push(...codes.map((code) => entry(names[code], paint.colours[code])));
  }
  if (worn.has(-1)) entries.push(entry(paint.missing, scene.colours.unpainted));
  if (context.length) entries.push(entry("other classes", scene.colours.others));
  return entries;
}

function ramp({ name, colours, ticks }) {
  const style = `background:linear-gradient(to right,${colours.join()})`;
  const tick = ([share, text]) => html("span", { style: `left:${100 * share}%` }, text);
  return html("span", {}, name, html("span", { class: "ramp", style }, ticks.map(tick)));
}

function markKey({ colours }, { view, glued, torn, piles, cycles }) {
  return [
    view.ring.length > 0 && entry("class means, round the ring", colours.ink, "line"),
    ...cycles.map(({ name, colour }) => entry(name, colour, "line")),
    glued.length > 0 && entry("glued", colours.glue),
    ...piles.map(({ text }) => entry(text, colours.glue, "ring")),
    torn.length > 0 && entry("torn apart", colours.cut, "cross"),
  ];
}
