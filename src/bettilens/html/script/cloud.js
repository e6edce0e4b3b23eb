// The cloud, on a plain canvas, so that it needs no WebGL.

import { drawAxes, line, write } from "bettilens/axes.js";
import { Lens } from "bettilens/camera.js";

const MARGIN = { left: 58, right: 10, top: 8, bottom: 38 };
const REACH = 14; // how many pixels from the pointer a row is found
const SPOT = 1; // rows within this many pixels are on one spot
const CROSS = 6;
const MOST_NAMES = 24; // round a ring, before any zoom

/** A dot in a paler colour. Transparency would not show where many rows overlap. */
function paled({ row, colour }) {
  const channels = [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));
  return { row, colour: `rgb(${channels.map((value) => Math.round(200 + 0.2 * value))})` };
}

export class Cloud {
  constructor(canvas, scene) {
    this.canvas = canvas;
    this.scene = scene;
    this.pen = canvas.getContext("2d");
  }

  /** Look at a picture through a camera. Nothing is drawn until `draw`. */
  aim(picture, camera) {
    const { left, right, top, bottom } = MARGIN;
    const width = this.canvas.clientWidth - left - right;
    const height = this.canvas.clientHeight - top - bottom;
    this.picture = picture;
    this.lens = new Lens(picture.view, camera, { left, top, width, height });
  }

  pixel(row) {
    const { points } = this.picture.view;
    const { full } = this.scene;
    const at = 3 * row;
    return this.lens.pixel(points[at] / full, points[at + 1] / full, points[at + 2] / full);
  }

  /** Whether there are rows in full colour, and all of them are out of the frame. */
  isAstray() {
    const { full } = this.picture;
    return full.length > 0 && !full.some(({ row }) => this.lens.sees(this.pixel(row)));
  }

  /** The rows on the spot nearest to a pixel, those in full colour first. */
  rowsAt(pixel) {
    const { full, faded, context } = this.picture;
    const rows = [...full, ...faded, ...context].map(({ row }) => row);
    const pixels = rows.map((row) => this.pixel(row));
    const from = ([x, y]) => pixels.map((each) => Math.hypot(each[0] - x, each[1] - y));
    const gaps = from(pixel);
    const least = gaps.reduce((a, b) => Math.min(a, b), Infinity);
    if (least > REACH || !this.lens.sees(pixel)) return [];
    const apart = from(pixels[gaps.indexOf(least)]);
    return rows.filter((_, i) => apart[i] <= SPOT);
  }

  draw() {
    const { canvas, pen, picture, lens } = this;
    const { colours } = this.scene;
    const [wide, high] = [canvas.clientWidth, canvas.clientHeight].map((side) =>
      Math.round(side * devicePixelRatio),
    );
    if (canvas.width !== wide || canvas.height !== high)
      [canvas.width, canvas.height] = [wide, high];
    pen.resetTransform();
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.fillStyle = "white";
    pen.fillRect(0, 0, canvas.clientWidth, canvas.clientHeight);
    if (lens.flat) drawAxes(pen, lens, colours);

    const { left, top, width, height } = lens.frame;
    pen.save();
    pen.beginPath();
    pen.rect(left, top, width, height);
    pen.clip();
    const { radius } = picture;
    this.drawDots(picture.context, Math.min(radius, 1.8));
    const halos = picture.glued.map((row) => ({ row, colour: colours.glue }));
    this.drawDots(halos, radius + 3.5);
    for (const { row } of picture.piles) this.drawPile(row);
    this.drawDots(picture.faded.map(paled), radius);
    this.drawDots(picture.full, radius);
    this.drawRing(picture.view.ring);
    for (const cycle of picture.cycles) this.drawCycle(cycle);
    for (const pair of picture.torn) this.drawTear(pair);
    pen.restore();
    if (!lens.flat) drawAxes(pen, lens, colours);
  }

  drawDots(dots, radius) {
    const { pen } = this;
    for (const { row, colour } of dots) {
      pen.fillStyle = colour;
      pen.beginPath();
      pen.arc(...this.pixel(row), radius, 0, 2 * Math.PI);
      pen.fill();
    }
  }

  drawPile(row) {
    const { colours } = this.scene;
    this.drawDots([{ row, colour: colours.glue }], 12);
    this.pen.strokeStyle = colours.ink;
    this.pen.stroke();
  }

  /** Join the class means, and name them on the inside, where a ring has no rows. */
  drawRing(ring) {
    const { ink } = this.scene.colours;
    const means = ring.map(({ place }) => this.lens.pixel(...place, 0));
    this.drawOutlined(ink, 1, [...means, ...means.slice(0, 1)]);
    if (ring.length > MOST_NAMES * this.lens.camera.zoom) return;
    const { middle, radius } = this.picture.view;
    const centre = this.lens.pixel(-middle[0] / radius, -middle[1] / radius, 0);
    this.pen.fillStyle = ink;
    means.forEach(([x, y], i) => {
      const angle = Math.atan2(centre[1] - y, centre[0] - x);
      const [across, down] = [Math.cos(angle), Math.sin(angle)];
      const align = Math.abs(across) < 0.5 ? "center" : across > 0 ? "left" : "right";
      write(this.pen, ring[i].name, x + 28 * across, y + 32 * down, align);
    });
  }

  drawCycle({ rows, colour }) {
    const pixels = [...rows, ...rows.slice(0, 1)].map((row) => this.pixel(row));
    this.drawOutlined(colour, 1.8, pixels);
  }

  /** A gap can be too small to see, or lie along the line of sight, so it also gets a cross. */
  drawTear(pair) {
    const { cut } = this.scene.colours;
    const [from, to] = pair.map((row) => this.pixel(row));
    this.pen.lineWidth = 1.5;
    this.pen.setLineDash([5, 3]);
    line(this.pen, cut, from, to);
    this.pen.setLineDash([]);
    const [x, y] = [(from[0] + to[0]) / 2, (from[1] + to[1]) / 2];
    const stroke = (slope) => [-CROSS, CROSS].map((step) => [x + step, y + slope * step]);
    this.drawOutlined(cut, 2.5, stroke(1), stroke(-1));
  }

  drawOutlined(colour, width, ...paths) {
    this.pen.lineJoin = "round";
    this.pen.lineWidth = width + 1.5;
    for (const pixels of paths) line(this.pen, "white", ...pixels);
    this.pen.lineWidth = width;
    for (const pixels of paths) line(this.pen, colour, ...pixels);
  }
}
