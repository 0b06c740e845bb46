// Elements are built, never parsed from text, so whatever a user typed stays text.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(3).filter((child) => child != null && child !== false);

/** h("p.quiet", {id: "x"}, "text"); the attributes may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  const element = fill(document.createElement(tag || "div"), attributes, children);
  element.classList.add(...classes.filter(Boolean));
  return element;
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Replaces the children, unless they are the same: an idle page is never laid out again. */
export function show(parent, ...children) {
  const fresh = present(children).map((child) => (child instanceof Node ? child : new Text(child)));
  const old = parent.childNodes;
  if (fresh.length !== old.length || fresh.some((node, i) => !node.isEqualNode(old[i]))) {
    parent.replaceChildren(...fresh);
  }
}

export function button(label, onclick, attributes = {}) {
  return h("button", { type: "button", onclick, ...attributes }, label);
}

/** A table of [label, value] pairs. */
export function facts(pairs) {
  const rows = pairs.filter(Boolean).map(([label, value]) => [h("dt", label), h("dd", value)]);
  return h("dl.facts", rows);
}

export const remPx = () => parseFloat(getComputedStyle(document.documentElement).fontSize);
