// The axes of the cloud: a ruled frame when it lies flat, and three lines when it is turned.

import { roundTicks, tickText } from "bettilens/camera.js";

const FONT = "12px system-ui, sans-serif";

export function drawAxes(pen, lens, colours) {
  pen.lineWidth = 1;
  pen.fillStyle = colours.muted;
  (lens.flat ? drawFrame : drawTripod)(pen, lens, colours);
}

export function line(pen, colour, ...pixels) {
  pen.strokeStyle = colour;
  pen.beginPath();
  for (const pixel of pixels) pen.lineTo(...pixel);
  pen.stroke();
}

/** Round values of a coordinate between two places, each with its own place. */
function ticks(view, axis, from, to, most) {
  const value = (place) => view.middle[axis] + view.radius * place;
  return roundTicks(value(from), value(to), most).map((tick) => ({
    tick,
    place: (tick - view.middle[axis]) / view.radius,
  }));
}

export function write(pen, text, x, y, align = "center") {
  pen.save();
  pen.font = FONT;
  pen.lineWidth = 3;
  pen.lineJoin = "round";
  pen.strokeStyle = "white";
  pen.textAlign = align;
  pen.textBaseline = "middle";
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
  pen.restore();
}

function drawFrame(pen, lens, colours) {
  const { view } = lens;
  const { left, top, width, height } = lens.frame;
  const [right, bottom] = [left + width, top + height];
  const [low, high] = [lens.place([left, bottom]), lens.place([right, top])];
  const ink = (tick) => (tick === 0 ? colours.muted : colours.rule);

  for (const { tick, place } of ticks(view, 0, low[0], high[0], Math.ceil(width / 70))) {
    const [x] = lens.pixel(place, 0, 0);
    line(pen, ink(tick), [x, top], [x, bottom]);
    write(pen, tickText(tick), x, bottom + 11);
  }
  write(pen, view.axes[0], left + width / 2, bottom + 28);
  if (view.axes.length === 1) return;

  for (const { tick, place } of ticks(view, 1, low[1], high[1], Math.ceil(height / 70))) {
    const [, y] = lens.pixel(0, place, 0);
    line(pen, ink(tick), [left, y], [right, y]);
    write(pen, tickText(tick), left - 4, y, "right");
  }
  pen.save();
  pen.rotate(-Math.PI / 2);
  write(pen, view.axes[1], -top - height / 2, 8);
  pen.restore();
}

/** The lines meet at zero, or as near to it as the cloud goes. */
function drawTripod(pen, lens, colours) {
  const { view } = lens;
  const meeting = view.middle.map((middle) => Math.min(Math.max(-middle / view.radius, -1), 1));
  view.axes.forEach((name, axis) => {
    const at = (place) => lens.pixel(...meeting.with(axis, place));
    const tip = [1.1, 1, 0.8, 0.6, 0.4, 0.2].find((place) => lens.sees(at(place + 0.08))) ?? 1.1;
    const [start, end] = [at(-1), at(tip)];
    line(pen, colours.noise, start, end);
    const length = Math.hypot(end[0] - start[0], end[1] - start[1]);
    for (const { tick, place } of ticks(
      view,
      axis,
      -1,
      tip - 0.15,
      Math.min(Math.ceil(length / 80), 40),
    )) {
      const [x, y] = at(place);
      pen.fillRect(x - 1.5, y - 1.5, 3, 3);
      write(pen, tickText(tick), x - 4, y + 9, "right");
    }
    write(pen, name.split(" (")[0], ...at(tip + 0.06));
  });
}
