// The parts that several views are made of.
import { changed, here, refresh } from "./address.js";
import { byId, element, nodes, update } from "./dom.js";
import { number, sentence } from "./format.js";

/** @typedef {import("./dom.js").Child} Child */
/** @template Row @typedef {{label: string, cell: (row: Row) => Child, sort?: string, head?: Node, class?: string}} Column */

const OUTCOME_MS = 10000;
let outcomeTimer = 0;

/** @param {string} address @param {...Child} text */
export const link = (address, ...text) => element("a", { href: address }, ...text);

/** @param {...Child} text */
export const note = (...text) => element("p", { class: "note" }, ...text);

/** @param {string} state */
export const badge = (state) => element("span", { class: `badge state-${state.replace(/ /g, "-")}` }, state);

/** @param {string} title @param {...Child} content */
export const card = (title, ...content) => element("section", { class: "card", key: title }, element("h2", {}, title), ...content);

/**
 * It can keep the focus while it does nothing.
 * @param {string} label @param {() => unknown} action
 */
export const button = (label, action, enabled = true) =>
  element("button", { type: "button", key: label, "aria-disabled": !enabled && "true", onclick: () => enabled && action() }, label);

/**
 * Those with no value are left out.
 * @param {[string, Child][]} pairs
 */
export const facts = (pairs) => element("dl", { class: "facts" },
  ...pairs.filter(([, value]) => value || value === 0).map(([name, value]) =>
    element("div", { key: name }, element("dt", {}, name), element("dd", {}, value))));

/** @param {string} label @param {number} used @param {number} maximum */
export function bar(label, used, maximum, outside = 0) {
  /** @param {string} kind @param {number} amount */
  const part = (kind, amount) =>
    element("span", { class: kind, style: `width: ${(100 * amount) / Math.max(maximum, used + outside, Number.MIN_VALUE)}%` });
  return element("div", {
    class: used + outside >= maximum ? "bar full" : "bar", role: "meter", "aria-label": label,
    "aria-valuemin": "0", "aria-valuenow": String(used), "aria-valuemax": String(maximum),
  }, part("used", used), part("outside", outside));
}

/**
 * A control whose value is the choice `name` of the address.
 * @param {string} name @param {string} label
 */
export const field = (name, label, type = "text", placeholder = "") =>
  element("label", { key: name, class: type }, label, element("input", { name, type, placeholder, spellcheck: "false", step: type === "datetime-local" && "1" }));

/**
 * The first option is chosen unless the address says otherwise.
 * @param {string} name @param {string} label @param {string[][]} options
 */
export const choice = (name, label, options) => element("label", { key: name }, label,
  element("select", { name }, ...options.map(([value, text]) => element("option", { value }, text ?? value))));

/**
 * On a narrow screen these are behind a button, unless one of them is in use.
 * @param {string} label @param {...Child} fields
 */
export function moreControls(label, ...fields) {
  const group = element("div", { class: "more" }, element("button", { type: "button", onclick: (event) => {
    event.target.parentElement.setAttribute("open", "");
    event.target.parentElement.querySelector("input").focus();
  } }, label), ...fields);
  group.toggleAttribute("open", [...group.querySelectorAll("input")].some((input) => here().choices[input.name]));
  return group;
}

/** @template Row @param {Column<Row>} column @param {string} order */
function heading(column, order) {
  const { label, sort, head } = column;
  if (!sort) return element("th", { scope: "col", key: label }, head ?? label);
  const sorted = order.replace("-", "") === sort.replace("-", "");
  const next = !sorted ? sort : order.startsWith("-") ? order.slice(1) : `-${order}`;
  return element("th", { scope: "col", key: label, "aria-sort": sorted && (order.startsWith("-") ? "descending" : "ascending") },
    link(changed({ sort: next }), label));
}

/**
 * A column that is empty in every row is left out.
 * @template Row @param {Row[]} rows @param {(row: Row) => string} keyOf @param {Column<Row>[]} columns
 */
export function table(rows, keyOf, columns, order = "") {
  const cells = rows.map((row) => columns.map((column) => nodes([column.cell(row)])));
  const shown = [...columns.keys()].filter((index) => cells.some((line) => line[index].length > 0));
  const cell = (/** @type {number} */ line, /** @type {number} */ index) =>
    element("td", { key: columns[index].label, class: columns[index].class }, ...cells[line][index]);
  return element("div", { class: "table" }, element("table", {},
    element("thead", {}, element("tr", {}, ...shown.map((index) => heading(columns[index], order)))),
    element("tbody", {}, ...rows.map((row, line) => element("tr", { key: keyOf(row) }, ...shown.map((index) => cell(line, index)))))));
}

/**
 * The rows before the page that the address chooses.
 * @param {number} size
 */
export const offsetOf = (size) => (Math.max(1, parseInt(here().choices.page ?? "") || 1) - 1) * size;

/** @param {number} total @param {number} size @param {string} noun */
export function pager(total, size, noun) {
  const [first, pages] = [offsetOf(size), Math.ceil(total / size)];
  const page = first / size + 1;
  /** @param {string} label @param {number} to */
  const step = (label, to) => button(label, () => (location.hash = changed({ page: to === 1 ? "" : String(to) })), to >= 1 && to <= pages && to !== page);
  if (total === 0 || (pages === 1 && page === 1)) return null;
  return element("nav", { class: "pager", key: "pager", "aria-label": "Pages" },
    element("span", { class: "note" }, first < total ? `${noun} ${number(first + 1)}–${number(Math.min(first + size, total))} of ${number(total)}` : "This is past the last page."),
    step("First", 1), step("Previous", page - 1), step("Next", page + 1), step("Last", pages));
}

/**
 * Asks before something that cannot be undone.
 * @param {string} title @param {string} yes @param {string} label of a text to give, if there is one
 * @returns {Promise<string | null>} that text, or null for no
 */
export function question(title, yes, label = "") {
  const dialog = /** @type {HTMLDialogElement} */ (byId("question"));
  const input = /** @type {HTMLInputElement} */ (element("input", { autofocus: true }));
  dialog.replaceChildren(element("form", { method: "dialog" },
    element("h2", { id: "question-title" }, title),
    label && element("label", {}, label, input),
    element("div", { class: "actions" }, element("button", { value: "yes", class: "primary" }, yes), element("button", {}, "Go back"))));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes" ? input.value : null)));
}

/**
 * Says how an action went, and shows its effect.
 * @param {Promise<string>} action
 */
export async function report(action) {
  const said = await action.then((text) => element("p", {}, text), (error) =>
    element("p", { class: "bad" }, sentence(error.message), error.status === 0 && " It is not known whether this was done."));
  update(byId("outcome"), [said]);
  clearTimeout(outcomeTimer);
  outcomeTimer = setTimeout(() => update(byId("outcome"), []), OUTCOME_MS);
  refresh();
}
