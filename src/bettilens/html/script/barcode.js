// A barcode whose counted bars can be chosen.

import { byId, fill, svg } from "bettilens/dom.js";

const MARGIN = { left: 22, right: 10, bottom: 36 };

export function drawBarcode(id, bars, axis, bandHeight, look) {
  const { noiseColour, ink, chosen, choose } = look;
  const width = look.width - MARGIN.left - MARGIN.right;
  const height = bandHeight * axis.bands.length;
  const x = (share) => MARGIN.left + share * width;
  const y = (share) => (1 - share) * height;
  const box = ([left, low, right, high], more, ...children) => {
    const sides = { x: x(left), y: y(high), width: x(right) - x(left), height: y(low) - y(high) };
    return svg("rect", { ...sides, ...more }, ...children);
  };
  const centred = (text, more) => svg("text", { "text-anchor": "middle", ...more }, text);

  const bands = axis.bands.flatMap((name, i) => {
    const [low, high] = [i + 0.98, i + 0.02].map((edge) => 1 - edge / axis.bands.length);
    const transform = `translate(13 ${y((low + high) / 2)}) rotate(-90)`;
    return [box([0, low, 1, high], { class: "band" }), centred(name, { transform })];
  });
  const noise = Array.from({ length: bars.noise.length / 4 }, (_, i) => {
    const sides = Array.from(bars.noise.subarray(4 * i, 4 * i + 4), (side) => side / bars.full);
    return box(sides, { fill: noiseColour });
  });
  const counted = bars.counted.map(({ sides, colour, name, title }) => {
    if (!name) return box(sides, { fill: colour }, svg("title", {}, title));
    const own = { fill: ink(colour), class: name === chosen ? "bar chosen" : "bar" };
    return box(sides, { ...own, onclick: () => choose(name) }, svg("title", {}, name));
  });
  const read = { x1: x(axis.read), x2: x(axis.read), y1: 0, y2: height, class: "reading" };

  byId(id).setAttribute("height", height + MARGIN.bottom);
  byId(id).classList.toggle("choosing", chosen !== null);
  fill(
    id,
    bands,
    noise,
    counted,
    axis.read !== null && svg("line", read),
    axis.ticks.map(([share, text]) => centred(text, { x: x(share), y: height + 13 })),
    centred(axis.name, { x: x(0.5), y: height + 30 }),
  );
}
