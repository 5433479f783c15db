// Each limit as a card: a bar, its holders, its queue and its history.
import { addressOf, jobAddress } from "./address.js";
import { getPage } from "./api.js";
import { element, nodes } from "./dom.js";
import { counted, figure } from "./format.js";
import { loadPast, periodControls, plot } from "./plot.js";
import { bar, field, link, note, offsetOf, pager } from "./widgets.js";

/** @typedef {{job: string, submitter: string, user: string, amount: number}} Holder */
/** @typedef {{outside: {state: string, user: string, host: string}[]}} Report */
/** @typedef {{limit: string, kind: string, key: string, resource: string, used: number, max: number | null, note: string,
 *             outside: number | null, waiting: number, origin: string, report: Report | null, more_holders: number,
 *             users: {user: string, amount: number, jobs: number}[]}} Limit */

const PAGE = 12;
const MOST_HOLDERS = 4;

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
    const links = jobs.slice(0, MOST_HOLDERS).flatMap((holder) => [" ", link(jobAddress(holder.job, holder.submitter), holder.job)]);
    return [index > 0 ? `, ${user}` : user, ...links, jobs.length > MOST_HOLDERS ? " …" : ""];
  });
  return users.length > MOST_HOLDERS ? [...parts, " and others"] : parts;
}

/**
 * How much each user holds, the most first.
 * @param {Limit} limit
 */
function users(limit) {
  const parts = limit.users.map(({ user, amount }, index) => element("span", { key: user }, index > 0 && ", ",
    link(addressOf("jobs", { user, state: "running", uses: limit.kind === "token" ? limit.limit : "" }), user), ` ${figure(limit.resource, amount)}`));
  const hidden = limit.more_holders - limit.users.reduce((sum, user) => sum + user.jobs, 0);
  const rest = parts.splice(2 * MOST_HOLDERS);
  return element("div", {}, element("p", {}, parts.length + hidden > 0 ? "Held by " : "No job holds it", ...parts,
    hidden > 0 && `${parts.length > 0 ? ", and " : ""}${counted(hidden, "job")} of other users`),
    rest.length > 0 && element("details", {}, element("summary", {}, `and ${counted(rest.length, "other")}`), ...rest));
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

/** @param {Limit} limit @param {import("./plot.js").Past} past */
function history(limit, past) {
  const samples = past.series[seriesOf(limit)] ?? [];
  /** @type {import("./plot.js").Line[]} */
  const lines = [{ label: "In use", samples, colour: "used", fill: true, value: (sample) => sample.used }];
  if (samples.some((sample) => sample.outside > 0)) lines.push({ label: "With outside use", samples, colour: "outside", value: (sample) => sample.used + sample.outside });
  if (samples.some((sample) => sample.max !== null)) lines.push({ label: "Maximum", samples, colour: "faint", dashed: true, value: (sample) => sample.max });
  if (samples.some((sample) => sample.waiting > 0)) lines.push({ label: "Waiting", samples, colour: "full", ownScale: true, value: (sample) => sample.waiting });
  return samples.length > 0 && plot(limit.limit, lines, past, (value) => figure(limit.resource, value));
}

/** @param {Limit} limit @param {import("./plot.js").Past} past */
function limitCard(limit, past) {
  const amount = (/** @type {number} */ value) => figure(limit.resource, value);
  const what = [limit.kind === "token" ? "tokens" : limit.resource, limit.key || "the whole pool"].filter(Boolean).join(" for ");
  const waiting = addressOf("jobs", { state: "waiting", ...(limit.kind === "token" ? { uses: limit.limit } : { search: `${limit.limit} ${limit.key}`.trim() }) });
  return element("article", { class: "card", key: seriesOf(limit) },
    element("div", { class: "spread" }, element("h2", {}, limit.limit),
      element("strong", {}, limit.max === null ? `${amount(limit.used)}, no maximum` : `${amount(limit.used)} of ${amount(limit.max)}`)),
    element("p", { class: "note", title: limit.origin }, what, limit.note && `, ${limit.note}`, limit.origin && `, set: ${limit.origin.replace(/^.*\//, "")}`),
    limit.max !== null && bar(limit.limit, limit.used, limit.max, limit.outside ?? 0),
    element("p", {}, limit.waiting === 0 ? "No job waits on it" : link(waiting, `${counted(limit.waiting, "job")} waiting`),
      limit.outside !== null && `, ${amount(limit.outside)} in use outside the pool`),
    users(limit), outsideHolders(limit), history(limit, past));
}

/** @type {import("./address.js").View} */
export const limits = {
  title: () => "Limits",
  controls: () => [field("search", "Search", "search", "Limit, user or account"), ...periodControls()],
  async load(choices) {
    /** @type {{body: Limit[], total: number}} */
    const { body: shown, total } = await getPage("limits", {
      holders: "0", search: choices.search, sort: "-pressure", offset: String(offsetOf(PAGE)), limit: String(PAGE) });
    const past = await loadPast(shown.map(seriesOf), choices);
    return nodes([
      element("div", { class: "cards" }, ...shown.map((limit) => limitCard(limit, past))),
      total === 0 && note(choices.search ? "No limit matches." : "No limits are set or in use."),
      pager(total, PAGE, "Limits"),
    ]);
  },
};
