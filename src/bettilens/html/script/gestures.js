// Mouse, pen and touch on the cloud. A plain wheel and a vertical swipe are left to the page.

/**
 * `move` is given each new camera. `point` is given the pixel that the reader points at, or null.
 */
export function watchGestures(cloud, move, point) {
  const { canvas } = cloud;
  const pressed = new Map();
  const pixelOf = (event) => {
    const box = canvas.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  };

  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, pixelOf(event));
    point(pixelOf(event));
  };

  canvas.onpointermove = (event) => {
    const now = pixelOf(event);
    const was = pressed.get(event.pointerId);
    if (!was) return point(now);
    const [right, down] = [now[0] - was[0], now[1] - was[1]];
    if (Math.hypot(right, down) < 3) return; // a finger that taps is never quite still
    pressed.set(event.pointerId, now);

    const other = [...pressed.values()].find((pixel) => pixel !== now);
    const span = ([x, y]) => Math.max(Math.hypot(x - other[0], y - other[1]), 1);
    if (other) move(cloud.lens.zoomed(span(now) / span(was), other));
    else if (cloud.lens.view.axes.length < 3 || event.shiftKey)
      move(cloud.lens.panned(right, down));
    else move(cloud.lens.turned(right, down));
  };

  canvas.onpointerup = (event) => pressed.delete(event.pointerId);
  canvas.onpointercancel = (event) => {
    pressed.delete(event.pointerId);
    point(null);
  };
  canvas.onpointerleave = (event) => {
    if (event.pointerType !== "touch") point(null);
  };

  const onWheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // a pinch on a trackpad also sets ctrlKey
    event.preventDefault();
    const step = Math.min(Math.max(event.deltaY, -30), 30);
    move(cloud.lens.zoomed(Math.exp(-step / 100), pixelOf(event)));
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
}
