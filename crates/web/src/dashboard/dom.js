// The only way that anything gets onto the page. A string always becomes a text node.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @param {string} tag With its classes, as in `span.soft.small`.
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const made = document.createElement(name);
  if (classes.length) made.className = classes.join(" ");
  for (const [key, value] of Object.entries(attributes)) set(made, key, value);
  made.append(...nodes(children));
  return made;
}

/** An element with no attributes. @param {string} tag @param {Child[]} children */
export const just = (tag, ...children) => element(tag, {}, ...children);

/** @param {string} colour */
export const swatch = (colour) => element("i.swatch", { style: `background: ${colour}` });

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Gives `parent` these children by changing only what differs, so that focus, selected text and a click under way
 * outlive each new view.
 * @param {Element} parent @param {Child[]} children
 */
export function show(parent, children) {
  const [old, wanted] = [[...parent.childNodes], nodes(children)];
  old.slice(wanted.length).forEach((node) => node.remove());
  wanted.forEach((node, at) => (at < old.length ? patch(old[at], node) : parent.append(node)));
}

/** @param {ChildNode} old @param {Node} wanted */
function patch(old, wanted) {
  if (old.isEqualNode(wanted)) return;
  if (!(old instanceof HTMLElement && wanted instanceof HTMLElement && old.tagName === wanted.tagName)) {
    return old.replaceWith(wanted);
  }
  old.getAttributeNames().forEach((name) => wanted.hasAttribute(name) || old.removeAttribute(name));
  for (const { name, value } of wanted.attributes) if (old.getAttribute(name) !== value) set(old, name, value);
  show(old, [...wanted.childNodes]);
}

/**
 * The page's policy allows styles only through the object model.
 *
 * @param {HTMLElement} on
 *
 * @param {string} name
 *
 * @param {string} value
 */
function set(on, name, value) {
  if (name === "style") on.style.cssText = value;
  else on.setAttribute(name, value);
}

/** @param {Child[]} children */
function nodes(children) {
  return children.flatMap((child) =>
    !child ? [] : typeof child === "string" ? document.createTextNode(child) : child,
  );
}
