// What the reader has chosen, and its form in the page's link.

/** The camera before the reader moves it. A null turn and tilt mean the view's own. */
export const HOME = Object.freeze({ turn: null, tilt: null, zoom: 1, x: 0, y: 0 });

export function firstState(scene) {
  return {
    layer: 0,
    label: scene.together ? null : 0, // a position in scene.classes, or null for all of them
    paint: scene.firstPaint, // the name of what the colours show, or null for the usual
    view: null, // the name of a view, or null for the one that suits the layer and class
    chosen: null, // the name of a feature or cluster of the class
    unit: null, // a position among the units of the step
    hidden: [], // positions in scene.classes
    chart: 0,
    camera: HOME,
  };
}

/** The state after some changes. What belongs to a class or a layer is dropped with it. */
export function changed(scene, state, changes) {
  const next = { ...state, ...changes };
  next.layer = Math.min(Math.max(next.layer, 0), scene.layers.length - 1);
  const moved = (name) => next[name] !== state[name];
  if (moved("label") && !("chosen" in changes)) next.chosen = null;
  if (moved("label") || moved("layer") || moved("chosen")) next.unit = changes.unit ?? null;
  if (moved("label")) next.hidden = next.hidden.filter((label) => label !== next.label);
  if (next.hidden.includes(next.label))
    Object.assign(next, { label: null, chosen: null, unit: null });
  return next;
}

export function toLink(scene, state) {
  const first = firstState(scene);
  const { turn, tilt, zoom, x, y } = state.camera;
  const texts = {
    layer: scene.layers[state.layer].name,
    label: state.label ?? "all",
    camera: [turn, tilt, zoom, x, y].map((value) => value?.toPrecision(6) ?? "").join("_"),
    hidden: state.hidden.join("_"),
  };
  const differs = (name) => JSON.stringify(state[name]) !== JSON.stringify(first[name]);
  const names = Object.keys(first).filter(differs);
  return String(new URLSearchParams(names.map((name) => [name, texts[name] ?? state[name]])));
}

/** The state in a link. A part that this report lacks is left as it first is. */
export function fromLink(scene, link) {
  const parts = new URLSearchParams(link);
  const state = firstState(scene);
  const position = (text, items) => (/^\d+$/.test(text) && text < items.length ? +text : null);

  state.layer = Math.max(scene.layers.map(({ name }) => name).indexOf(parts.get("layer")), 0);
  const label = position(parts.get("label"), scene.classes) ?? state.label;
  state.label = parts.get("label") === "all" && scene.classes.length > 1 ? null : label;
  state.hidden = (parts.get("hidden") ?? "")
    .split("_")
    .map((text) => position(text, scene.classes))
    .filter((other) => other !== null && other !== state.label);
  for (const name of ["paint", "view", "chosen"]) state[name] = parts.get(name) ?? state[name];
  state.unit = position(parts.get("unit"), cellOf(scene, state)?.units ?? []);
  state.chart = position(parts.get("chart"), scene.charts) ?? 0;

  const numbers = (parts.get("camera") ?? "").split("_").map((text) => (text ? +text : null));
  const [turn, tilt, zoom, x, y] = numbers;
  if (numbers.length === 5 && !numbers.some(Number.isNaN) && zoom > 0) {
    state.camera = { turn, tilt, zoom, x: x ?? 0, y: y ?? 0 };
  }
  return state;
}

/** What was found for the chosen class in the chosen layer; undefined for all classes. */
export function cellOf(scene, state) {
  return scene.layers[state.layer].cells[state.label];
}

/** The chosen feature or cluster, if there is one. */
export function chosenOf(scene, state) {
  return scene.classes[state.label]?.parts.find((part) => part.name === state.chosen);
}
