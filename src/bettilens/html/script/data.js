// The scene that html/data.py wrote into the page.

const TYPES = { i1: Int8Array, i2: Int16Array, i4: Int32Array, f4: Float32Array, f8: Float64Array };

/** The scene, with a typed array in place of each reference to one. */
export async function loadScene(text) {
  const letters = atob(text);
  const packed = new Uint8Array(letters.length);
  for (let i = 0; i < packed.length; i++) packed[i] = letters.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const buffer = await new Response(stream).arrayBuffer();
  const size = new DataView(buffer).getUint32(0, true);
  const json = new TextDecoder().decode(new Uint8Array(buffer, 8, size));
  return JSON.parse(json, (_, value) =>
    value?.dtype ? new TYPES[value.dtype](buffer, 8 + size + value.offset, value.length) : value,
  );
}

/** The run that holds at a layer, among runs that each say where they `start`. */
export function runAt(runs, layer) {
  return runs.findLast((run) => run.start <= layer);
}
