// Building the page and keeping it up to date. Text only ever becomes a text node, so no job can add markup.

/** @typedef {Node | string | number | null | undefined | false} Child */
/** @typedef {Record<string, string | boolean | undefined | ((event: any) => unknown)>} Attributes */

// These are properties of a node. The last fills in a node whose children update() leaves alone.
const PROPERTIES = ["onclick", "onchange", "onsubmit", "checked", "draw"];

/**
 * `key` says which node an update takes this one for.
 * @param {string} tag @param {Attributes} attributes @param {...Child} children @returns {HTMLElement}
 */
export function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (PROPERTIES.includes(name)) Reflect.set(node, name, value);
    // The page's content security policy forbids the attribute.
    else if (name === "style") node.style.cssText = String(value);
    else if (value || value === "") node.setAttribute(name === "key" ? "data-key" : name, value === true ? "" : String(value));
  }
  if (attributes.draw) node.dataset.drawn = "";
  node.append(...nodes(children));
  return node;
}

/** @param {Child[]} children @returns {Node[]} */
export const nodes = (children) => children.filter((child) => child || child === 0)
  .map((child) => (child instanceof Node ? child : document.createTextNode(String(child))));

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Node} node */
const identity = (node) => (node instanceof HTMLElement ? `${node.tagName} ${node.dataset.key ?? node.id}` : "text");

/** @param {Node} old @param {Node} fresh */
function morph(old, fresh) {
  if (!(old instanceof HTMLElement && fresh instanceof HTMLElement)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name === "style") old.style.cssText = value;
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of PROPERTIES) Reflect.set(old, name, Reflect.get(fresh, name));
  if (!("drawn" in old.dataset)) morphChildren(old, [...fresh.childNodes]);
}

/** @param {Node} parent @param {Node[]} wanted */
function morphChildren(parent, wanted) {
  /** @type {Map<string, Node[]>} */
  const spare = new Map();
  for (const old of [...parent.childNodes].reverse()) spare.get(identity(old))?.push(old) ?? spare.set(identity(old), [old]);
  const kept = wanted.map((fresh) => {
    const old = spare.get(identity(fresh))?.pop();
    if (old) morph(old, fresh);
    return old ?? fresh;
  });
  for (const old of [...spare.values()].flat()) parent.removeChild(old);
  /** @type {Node | null} */
  let next = parent.firstChild;
  for (const node of kept) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * Changes only what differs, so that focus, selected text and what is being typed outlast an update.
 * @param {HTMLElement} parent @param {Child[]} wanted
 */
export function update(parent, wanted) {
  const focused = parent.contains(document.activeElement) && document.activeElement;
  morphChildren(parent, nodes(wanted));
  for (const node of parent.querySelectorAll("[data-drawn]")) Reflect.get(node, "draw")(node);
  // A node that is moved loses the focus, and one that is gone would send it back to the top of the page.
  if (focused instanceof HTMLElement && focused !== document.activeElement) (focused.isConnected ? focused : parent).focus({ preventScroll: true });
}
