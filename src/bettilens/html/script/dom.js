// Making elements. Strings become text nodes, so a user's name is never read as markup.

export const byId = (id) => document.getElementById(id);

export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

/** Replace an element's children, and keep the focus on a child that is made again. */
export function fill(id, ...children) {
  const focused = document.activeElement?.id;
  byId(id).replaceChildren(...children.flat().filter(Boolean));
  if (focused && document.activeElement.id !== focused) {
    byId(focused)?.focus({ preventScroll: true });
  }
}

export function swatch(colour, shape = "dot") {
  return html("span", { class: `swatch ${shape}`, style: `--colour:${colour}` });
}

export function chip(id, pressed, onclick, ...children) {
  return html("button", { id, class: "chip", "aria-pressed": pressed, onclick }, ...children);
}

export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
