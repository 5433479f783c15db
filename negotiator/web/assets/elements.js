// Building the page. Text only ever becomes a text node, so no job's name can become markup.

/** @typedef {Node | string | number | null | false} Child */

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {...Child} children
 * @returns {HTMLElement}
 */
export function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children) {
    if (child !== null && child !== false && child !== "") node.append(child instanceof Node ? child : String(child));
  }
  return node;
}

/** @param {string} id @returns {HTMLInputElement} */
export const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/**
 * Changes only what differs, so that focus and selected text outlast an update.
 * @param {Node} parent
 * @param {Node[]} wanted
 */
export function update(parent, wanted) {
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
  wanted.forEach((fresh, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.appendChild(fresh);
    else if (old.isEqualNode(fresh)) return;
    else if (old instanceof Element && old.cloneNode().isEqualNode(fresh.cloneNode())) update(old, [...fresh.childNodes]);
    else old.replaceWith(fresh);
  });
}

/**
 * A column that is empty in every row is left out.
 * @template Row
 * @param {Row[]} rows
 * @param {Record<string, (row: Row) => Child>} columns
 * @returns {HTMLElement}
 */
export function table(rows, columns) {
  const shown = Object.entries(columns).filter(([, cell]) => rows.some((row) => cell(row) !== ""));
  const line = (/** @type {Row} */ row) => element("tr", {}, ...shown.map(([name, cell]) => element("td", { "data-label": name }, cell(row))));
  return element("table", {},
    element("thead", {}, element("tr", {}, ...shown.map(([name]) => element("th", { scope: "col" }, name)))),
    element("tbody", {}, ...rows.map(line)));
}

/** @param {string} label @param {number} used @param {number} maximum @param {number} outside @returns {HTMLElement} */
export function bar(label, used, maximum, outside = 0) {
  /** @param {string} kind @param {number} amount */
  const part = (kind, amount) => {
    const node = element("span", { class: kind });
    node.style.width = `${(100 * amount) / Math.max(maximum, used + outside, Number.MIN_VALUE)}%`;
    return node;
  };
  return element("div", {
    class: used + outside >= maximum ? "bar full" : "bar", role: "meter", "aria-label": label,
    "aria-valuemin": "0", "aria-valuenow": String(used), "aria-valuemax": String(maximum),
  }, part("used", used), part("outside", outside));
}

/** @param {string} state @returns {HTMLElement} */
export const stateWord = (state) => element("span", { class: `state-${state}` }, state);

/**
 * A button that opens a job's explanation.
 * @param {string} text @param {string} job @param {string} submitter
 */
export const jobLink = (text, job, submitter) =>
  element("button", { class: "link", "data-job": job, "data-submitter": submitter }, text);

/** @param {number} value @returns {string} */
export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 2 });

/** @param {number} count @param {string} noun @returns {string} */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} seconds @returns {string} */
export function duration(seconds) {
  const whole = Math.max(0, Math.round(seconds));
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m ${whole % 60}s`;
  if (whole < 86400) return `${Math.floor(whole / 3600)}h ${Math.floor(whole / 60) % 60}m`;
  return `${Math.floor(whole / 86400)}d ${Math.floor(whole / 3600) % 24}h`;
}

/**
 * An amount in the unit that suits its resource.
 * @param {string} resource @param {number} amount @returns {string}
 */
export function figure(resource, amount) {
  if (resource === "seconds") return duration(amount);
  if (resource !== "mem" && resource !== "disk") return number(amount);
  const mebibytes = resource === "mem" ? amount : amount / 1024;
  if (mebibytes < 1024) return `${number(mebibytes)} MiB`;
  return mebibytes < 2 ** 20 ? `${number(mebibytes / 1024)} GiB` : `${number(mebibytes / 2 ** 20)} TiB`;
}

/**
 * Whether every word typed in a search box is in the text.
 * @param {string} id @param {string} text
 */
export const matches = (id, text) => byId(id).value.toLowerCase().split(/\s+/).every((word) => text.toLowerCase().includes(word));
