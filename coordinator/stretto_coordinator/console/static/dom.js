// Builds the page. Strings only ever become text nodes, so nothing that anyone wrote is parsed.

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function make(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value != null && value !== false)
      element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

/** `h("p.note", {id}, "text", [more])`. Attributes are optional; empty children are dropped. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  const element = make(document.createElement(tag), attributes, rest);
  element.classList.add(...classes);
  return element;
}

export function svg(tag, attributes, ...children) {
  return make(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Replaces the children. Focus stays with the element that has the same `data-key`. */
export function fill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren(...present(children));
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

const drawn = new WeakMap();

/** Draws only when `state` has changed, which spares selections and open details. */
export function draw(element, state, build) {
  // A file's URL is signed anew in every answer.
  const print = JSON.stringify(state).replace(/&expires=\d+&sig=\w+/g, "");
  if (drawn.get(element) === print) return;
  drawn.set(element, print);
  fill(element, build());
}

/** One child for each item's id. Those that stay are not touched, nor what was typed in them. */
export function keep(element, items, build) {
  const wanted = new Map(items.map((item) => [item.id, item]));
  for (const child of [...element.children]) if (!wanted.delete(child.dataset.id)) child.remove();
  for (const item of wanted.values()) element.append(make(build(item), { "data-id": item.id }, []));
}
