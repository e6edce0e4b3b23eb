// The controls and the heading above the cloud, and the keys that work anywhere.

import { byId, fill, html } from "bettilens/dom.js";
import { viewsOf } from "bettilens/picture.js";
import { cellOf, HOME } from "bettilens/state.js";

export function watchControls(cloud, current, show) {
  const step = (by) => show({ layer: current().layer + by });
  byId("layer").oninput = ({ target }) => show({ layer: Number(target.value) });
  byId("previous").onclick = () => step(-1);
  byId("next").onclick = () => step(1);
  byId("class").onchange = ({ target }) => show({ label: target.value ? +target.value : null });
  byId("colour").onchange = ({ target }) => show({ paint: target.value });
  byId("view").onchange = ({ target }) => show({ view: target.value, camera: HOME });
  byId("measure").onchange = ({ target }) => show({ chart: Number(target.value) });
  byId("zoom-in").onclick = () => show({ camera: cloud.lens.zoomed(1.5) });
  byId("zoom-out").onclick = () => show({ camera: cloud.lens.zoomed(1 / 1.5) });
  byId("reset").onclick = () => show({ camera: HOME });

  const keys = {
    ArrowLeft: () => step(-1),
    ArrowRight: () => step(1),
    Escape: () => show({ chosen: null, unit: null }),
  };
  document.onkeydown = (event) => {
    const taken = event.defaultPrevented || event.target.matches("input, select");
    if (taken || event.altKey || event.ctrlKey || event.metaKey || !(event.key in keys)) return;
    event.preventDefault();
    keys[event.key]();
  };
}

export function drawControls(scene, state, picture) {
  const layer = scene.layers[state.layer];
  byId("layer").value = state.layer;
  byId("layer").setAttribute("aria-valuetext", layer.name);
  byId("class").value = state.label ?? "";
  const paints = layer.paints.map(({ key }) => scene.paints[key]);
  offer("colour", paints, picture.paint);
  offer("view", viewsOf(scene, state), picture.view);

  const { numbers, shown, tags } = cellOf(scene, state) ?? layer;
  fill("name", layer.name);
  fill(
    "betti",
    numbers,
    shown && html("span", { class: "shown" }, ` ${shown}`),
    tags.flatMap((tag) => [" ", html("span", { class: tag.split(" ")[0] }, tag)]),
  );
}

function offer(id, choices, chosen) {
  fill(
    id,
    choices.map(({ name }) => new Option(name, name)),
  );
  byId(id).value = chosen.name;
  byId(id).parentElement.hidden = choices.length < 2;
}
