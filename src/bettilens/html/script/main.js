// The page is drawn from two things: the scene, which never changes, and the reader's state.

import { drawChart } from "bettilens/chart.js";
import { Cloud } from "bettilens/cloud.js";
import { drawControls, watchControls } from "bettilens/controls.js";
import { loadScene } from "bettilens/data.js";
import { drawDetails } from "bettilens/details.js";
import { byId } from "bettilens/dom.js";
import { watchGestures } from "bettilens/gestures.js";
import { drawKey } from "bettilens/key.js";
import { drawOverlap } from "bettilens/overlap.js";
import { compose } from "bettilens/picture.js";
import { showTooltip } from "bettilens/rows.js";
import { changed, fromLink, HOME, toLink } from "bettilens/state.js";
import { markTable, watchSearch, watchTable } from "bettilens/table.js";

const LINK_PAUSE = 350; // milliseconds; browsers refuse to change a link much more often

export const scene = await loadScene(byId("scene").textContent);
export const cloud = new Cloud(byId("cloud"), scene);
export let state = fromLink(scene, location.hash.slice(1));
let pause = null;

export function show(changes) {
  const was = state;
  state = changed(scene, state, changes);
  const picture = compose(scene, state);
  cloud.aim(picture, state.camera);
  // A zoom is kept from one layer or class to the next, unless it would show none of the rows.
  if (state.camera === was.camera && cloud.isAstray()) {
    state.camera = { ...HOME, turn: was.camera.turn, tilt: was.camera.tilt };
  }
  move(state.camera);
  drawControls(scene, state, picture);
  drawKey(scene, state, picture, show);
  drawDetails(scene, state, picture.paint, show);
  drawOverlap(scene, state, show);
  drawChart(scene, state, show);
  markTable(state);
}

function move(camera) {
  state = { ...state, camera };
  cloud.aim(cloud.picture, camera);
  cloud.draw();
  showTooltip(scene, cloud, null);
  saveLink();
}

function saveLink() {
  const link = toLink(scene, state);
  if (pause !== null || link === location.hash.slice(1)) return;
  history.replaceState(null, "", `${location.href.split("#")[0]}#${link}`);
  pause = setTimeout(() => {
    pause = null;
    saveLink();
  }, LINK_PAUSE);
}

const current = () => state;
watchControls(cloud, current, show);
watchSearch(scene, current, show);
watchTable(scene, current, show);
watchGestures(cloud, move, (pixel) => showTooltip(scene, cloud, pixel));
addEventListener("resize", () => show({}));
addEventListener("hashchange", () => show(fromLink(scene, location.hash.slice(1))));

document.body.classList.add("ready");
show({});
