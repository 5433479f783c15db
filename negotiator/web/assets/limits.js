// Each limit as a card: a bar, its holders, its queue and its history.
import { fetchJson } from "./api.js?token=TOKEN";
import { bar, byId, counted, duration, element, figure, jobLink, matches, update } from "./elements.js?token=TOKEN";

/** @typedef {{job: string, submitter: string, user: string, amount: number}} Holder */
/** @typedef {{outside: {state: string, user: string, host: string}[]}} Report */
/** @typedef {{limit: string, kind: string, key: string, resource: string, used: number, max: number | null,
 *             outside: number | null, waiting: number, origin: string, held_by: Holder[], report: Report | null}} Limit */
/** @typedef {{time: number, used: number, outside: number, max: number | null, waiting: number}} Sample */

const MOST_CARDS = 48;
const MOST_HOLDERS = 4;
const SVG = "http://www.w3.org/2000/svg";

/** @param {Limit} limit */
const seriesOf = (limit) => `${limit.limit}|${limit.key}|${limit.resource}`;

/**
 * The first few users, each with their first few jobs.
 * @param {Holder[]} holders @returns {(Node | string)[]}
 */
export function holderLinks(holders) {
  const users = [...new Set(holders.map((holder) => holder.user))];
  const parts = users.slice(0, MOST_HOLDERS).flatMap((user, index) => {
    const jobs = holders.filter((holder) => holder.user === user);
    const links = jobs.slice(0, MOST_HOLDERS).flatMap((holder) => [" ", jobLink(holder.job, holder.job, holder.submitter)]);
    return [index > 0 ? `, ${user}` : user, ...links, jobs.length > MOST_HOLDERS ? " …" : ""];
  });
  return users.length > MOST_HOLDERS ? [...parts, " and others"] : parts;
}

/**
 * Jobs waiting have a scale of their own.
 * @param {Sample[]} recorded @param {number} from @param {number} now
 */
function plot(recorded, from, now) {
  const samples = recorded.map((sample) => ({ ...sample, taken: sample.used + sample.outside }));
  const peak = (/** @type {"used" | "taken" | "max" | "waiting"} */ field) => Math.max(0, ...samples.map((sample) => sample[field] ?? 0));
  const x = (/** @type {number} */ time) => ((100 * (Math.max(time, from) - from)) / (now - from)).toFixed(2);
  /** @param {"used" | "taken" | "max" | "waiting"} field @param {number} top */
  const steps = (field, top) => samples.map((sample, index) => {
    const y = (100 - (94 * (sample[field] ?? 0)) / (top || 1)).toFixed(2);
    return index === 0 ? `M${x(sample.time)} ${y}` : `H${x(sample.time)}V${y}`;
  }).join("") + "H100";
  const top = Math.max(peak("taken"), peak("max"));
  const paths = { area: `${steps("used", top)}V100H${x(samples[0].time)}Z`,
    outside: samples.some((sample) => sample.outside > 0) && steps("taken", top), used: steps("used", top),
    max: peak("max") > 0 && steps("max", top), waiting: peak("waiting") > 0 && steps("waiting", peak("waiting") * 1.25) };
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", "0 0 100 100");
  svg.setAttribute("preserveAspectRatio", "none");
  svg.setAttribute("role", "img");
  svg.setAttribute("aria-label", `History: at most ${peak("used")} in use and ${peak("waiting")} waiting`);
  for (const [kind, line] of Object.entries(paths)) {
    if (!line) continue;
    const path = svg.appendChild(document.createElementNS(SVG, "path"));
    path.setAttribute("class", kind);
    path.setAttribute("d", line);
  }
  const axis = element("div", { class: "spread note" }, element("span", {}, `${duration(now - from)} ago`), element("span", {}, "now"));
  return [svg, axis];
}

/**
 * The first few who have checked its seats out beyond the pool's tokens.
 * @param {Limit} limit
 */
function outsideHolders(limit) {
  const names = (limit.report?.outside ?? []).filter((row) => row.state === "checked_out").map((row) => `${row.user} on ${row.host}`);
  const more = names.length > MOST_HOLDERS ? " and others" : "";
  return names.length > 0 && element("p", {}, `Outside: ${names.slice(0, MOST_HOLDERS).join(", ")}${more}`);
}

/** @param {Limit} limit @param {Node[]} history */
function card(limit, history) {
  const amount = (/** @type {number} */ value) => figure(limit.resource, value);
  const what = [limit.kind === "token" ? "tokens" : limit.resource, limit.key || "the whole pool"].filter(Boolean).join(" for ");
  return element("article", { class: "card" },
    element("div", { class: "spread" }, element("h2", {}, limit.limit),
      element("strong", {}, limit.max === null ? `${amount(limit.used)}, no maximum` : `${amount(limit.used)} of ${amount(limit.max)}`)),
    element("p", { class: "note", title: limit.origin }, what, limit.origin && `, set: ${limit.origin.replace(/^.*\//, "")}`),
    limit.max !== null && bar(limit.limit, limit.used, limit.max, limit.outside ?? 0),
    element("p", {}, limit.waiting === 0 ? "No job waits on it"
      : element("button", { class: "link", "data-waiting-on": `${limit.limit} ${limit.key}`.trim() }, `${counted(limit.waiting, "job")} waiting`),
      limit.outside !== null && `, ${amount(limit.outside)} in use outside the pool`),
    element("p", {}, ...(limit.held_by.length > 0 ? ["Held by ", ...holderLinks(limit.held_by)] : ["No job holds it"])),
    outsideHolders(limit),
    ...history);
}

/** @returns {Promise<() => void>} */
export async function loadLimits() {
  /** @type {Limit[]} */
  const all = await fetchJson("limits");
  const pressure = (/** @type {Limit} */ limit) => (limit.waiting > 0 ? 2 : Number(limit.used > 0));
  const found = all.filter((limit) => matches("limit-search", seriesOf(limit))).sort((a, b) => pressure(b) - pressure(a));
  const shown = found.slice(0, MOST_CARDS);
  const span = Number(byId("limit-span").value);
  /** @type {{time: number, series: Record<string, Sample[]>}} */
  const history = await fetchJson("limits/history", [["seconds", String(span)], ...shown.map((limit) => ["series", seriesOf(limit)])]);
  // A young pool's plots start where its history does.
  const first = Math.min(history.time - 10, ...Object.values(history.series).map((samples) => samples[0]?.time ?? Infinity));
  const from = Math.max(first, history.time - span);
  return () => {
    update(byId("limit-cards"), shown.map((limit) => {
      const samples = history.series[seriesOf(limit)] ?? [];
      return card(limit, samples.length > 0 ? plot(samples, from, history.time) : []);
    }));
    const none = all.length === 0 ? "No limits are set or in use." : "No limit matches.";
    const more = found.length > shown.length ? `These are ${shown.length} of ${found.length}. Search for the others.` : "";
    byId("limit-note").textContent = found.length === 0 ? none : more;
  };
}
