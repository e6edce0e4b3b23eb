// From a view's points to pixels, and the ways in which a reader moves the camera.

const MOST_ZOOM = 500;
const LEAST_ZOOM = 0.25;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The turn and tilt at which a view is seen. One of fewer than three axes always lies flat. */
export function facing(view, camera) {
  if (view.axes.length < 3) return [0, 0];
  return [camera.turn ?? view.facing[0], camera.tilt ?? view.facing[1]];
}

/** As screen_axes in plots/scene/views.py: the directions that go across and up the picture. */
export function screenAxes(turn, tilt) {
  const { sin, cos } = Math;
  return [
    [cos(turn), 0, sin(turn)],
    [sin(turn) * sin(tilt), cos(tilt), -cos(turn) * sin(tilt)],
  ];
}

/** A camera looking at a view through a frame of pixels. */
export class Lens {
  constructor(view, camera, frame) {
    Object.assign(this, { view, camera, frame });
    [this.turn, this.tilt] = facing(view, camera);
    [this.across, this.up] = screenAxes(this.turn, this.tilt);
    this.flat = this.turn === 0 && this.tilt === 0;
    this.scale = (0.46 * Math.min(frame.width, frame.height) * camera.zoom) / view.reach;
    this.centre = [frame.left + frame.width / 2, frame.top + frame.height / 2];
  }

  pixel(x, y, z) {
    const { across, up, camera, centre, scale } = this;
    return [
      centre[0] + scale * (across[0] * x + across[1] * y + across[2] * z - camera.x),
      centre[1] - scale * (up[0] * x + up[1] * y + up[2] * z - camera.y),
    ];
  }

  /** How far across and up the view's middle a pixel lies. */
  place([x, y]) {
    const { camera, centre, scale } = this;
    return [camera.x + (x - centre[0]) / scale, camera.y - (y - centre[1]) / scale];
  }

  sees([x, y]) {
    const { left, top, width, height } = this.frame;
    return x >= left && x <= left + width && y >= top && y <= top + height;
  }

  turned(right, down) {
    const speed = Math.PI / Math.min(this.frame.width, this.frame.height);
    const tilt = clamp(this.tilt + speed * down, -Math.PI / 2, Math.PI / 2);
    return { ...this.camera, turn: this.turn + speed * right, tilt };
  }

  panned(right, down) {
    const { camera, scale } = this;
    return { ...camera, x: camera.x - right / scale, y: camera.y + down / scale };
  }

  /** The camera after a zoom that leaves one pixel where it is. */
  zoomed(factor, about = this.centre) {
    const { camera } = this;
    const zoom = clamp(camera.zoom * factor, LEAST_ZOOM, MOST_ZOOM);
    const [x, y] = this.place(about);
    const share = camera.zoom / zoom;
    return { ...camera, zoom, x: x + (camera.x - x) * share, y: y + (camera.y - y) * share };
  }
}

/** At most about `most` round values from `low` to `high`. */
export function roundTicks(low, high, most, leastStep = 0) {
  const rough = Math.max((high - low) / most, leastStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((times) => times * power >= rough);
  const first = Math.ceil(low / step - 1e-9);
  const length = Math.min(Math.floor(high / step + 1e-9) - first + 1, most + 1) || 0;
  return Array.from({ length }, (_, i) => Number(((first + i) * step).toPrecision(12)) + 0);
}

export function tickText(value) {
  const size = Math.abs(value);
  return size && (size < 1e-3 || size >= 1e5) ? value.toExponential() : String(value);
}
