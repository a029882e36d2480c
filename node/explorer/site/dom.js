// Builds elements. A string among the children always becomes a text node.

const present = (value) => value !== false && value !== null && value !== undefined;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (present(value)) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(present));
  return element;
}

export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// morph makes shown equal to next in place, so that focus, selection and scrolling
// survive a refresh. A table holds still while one of its links is pointed at or has the focus.
export function morph(shown, next) {
  if (shown.nodeName !== next.nodeName) return shown.replaceWith(next);
  if (shown.isEqualNode(next)) return;
  if (shown.nodeType === Node.TEXT_NODE) {
    shown.data = next.data;
    return;
  }
  if (shown.matches("table.moving:has(a:hover, a:focus-visible)")) return;
  for (const name of shown.getAttributeNames()) {
    if (!next.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  const old = [...shown.childNodes];
  const wanted = [...next.childNodes];
  wanted.forEach((child, i) => (old[i] ? morph(old[i], child) : shown.append(child)));
  for (const extra of old.slice(wanted.length)) extra.remove();
}
