// What is planned: reservations, and when the forecast has waiting jobs start.
import { jobAddress } from "./address.js";
import { get } from "./api.js";
import { element, nodes } from "./dom.js";
import { counted, date, duration, figure, sentence } from "./format.js";
import { card, choice, link, note } from "./widgets.js";

/** @typedef {{name: string, machines: string, resources: Record<string, number>, users: string[], accounts: string[],
 *             flags: string[], periods: {start: number, end: number | null}[]}} Reservation */
/** @typedef {{submitter: string, ids: string, first: string, user: string, latest: number | null, likely: number | null,
 *             no_estimate: string, time_limit: number | null, machines: string}} Planned */
/** @typedef {{time: number, as_of: number | null, reservations: Reservation[], jobs: Planned[], rows_left_out: number, notes: string[]}} Timeline */
/** @typedef {{from: number, length: number}} Scale */

const MARKS = 4;

/** @param {Scale} scale @param {string} kind @param {number} start @param {number | null} end @param {string} title */
function stretch({ from, length }, kind, start, end, title) {
  const [left, right] = [start, end ?? Infinity].map((time) => Math.min(100, Math.max(0, (100 * (time - from)) / length)));
  return left < 100 && element("span", { class: kind, title, style: `left: ${left}%; width: ${right - left}%` });
}

/** @param {string} key @param {import("./dom.js").Child[]} name @param {string} words @param {import("./dom.js").Child[]} stretches */
const lane = (key, name, words, stretches) => element("div", { class: "lane", key },
  element("div", {}, ...name, element("small", {}, words)), element("div", { class: "track" }, ...stretches));

/** @param {Scale} scale */
const ruler = ({ from, length }) => element("div", { class: "lane ruler" }, element("div", {}),
  element("div", { class: "track" }, ...[...Array(MARKS).keys()].map((mark) => element("small", {}, mark === 0 ? "now" : date(from + (length * mark) / MARKS)))));

/** @param {Scale} scale @param {Reservation} reservation */
function reservationLane(scale, { name, machines, resources, users, accounts, flags, periods }) {
  const when = (/** @type {{start: number, end: number | null}} */ { start, end }) => `${date(start)} to ${end === null ? "no end" : date(end)}`;
  const what = machines || Object.entries(resources).map(([resource, amount]) => `${figure(resource, amount)} ${resource}`).join(", ");
  const words = [when(periods[0]), what, `for ${[...users, ...accounts].join(", ") || "its groups"}`, ...flags].join(" · ");
  return lane(name, [element("strong", {}, name)], words, periods.map((period) => stretch(scale, "reserved", period.start, period.end, when(period))));
}

/** @param {Scale} scale @param {Planned} jobs */
function jobLane(scale, { submitter, ids, first, user, latest, likely, no_estimate: why, time_limit: limit, machines }) {
  const words = [likely !== null && likely !== latest && `likely ${date(likely)}`, latest === null ? `no estimate: ${why}` : `starts by ${date(latest)}`,
    machines && `on ${machines}`].filter(Boolean).join(" · ");
  return lane(`${submitter} ${first}`, [link(jobAddress(first, submitter), ids), ` ${user}`], words, [
    likely !== null && likely !== latest && stretch(scale, "likely", likely, latest, "It may start from here on"),
    latest !== null && stretch(scale, "planned", latest, limit === null ? null : latest + limit, words)]);
}

/** @type {import("./address.js").View} */
export const timeline = {
  title: () => "Timeline",
  controls: () => [choice("period", "Period", [["", "Next day"], ["3600", "Next hour"], ["21600", "Next 6 hours"], ["604800", "Next week"], ["2592000", "Next 30 days"]])],
  async load({ period = "86400" }) {
    /** @type {Timeline} */
    const plan = await get("timeline", { seconds: period });
    const scale = { from: plan.time, length: Number(period) };
    const reservations = plan.reservations.filter((each) => each.periods.length > 0).sort((a, b) => a.periods[0].start - b.periods[0].start);
    return nodes([
      card("Reservations", reservations.length > 0 ? ruler(scale) : note("None is in force or to come."), ...reservations.map((each) => reservationLane(scale, each))),
      card("Forecast", plan.jobs.length > 0 && ruler(scale), ...plan.jobs.map((jobs) => jobLane(scale, jobs)),
        plan.as_of !== null && note(plan.jobs.length === 0 ? "There is no waiting job to show. " : "A solid bar runs from the latest start to the time limit, and a pale one from the likely start. ",
          plan.rows_left_out > 0 && `These are the first to start; ${counted(plan.rows_left_out, "more row")} would follow. `, `Worked out ${duration(plan.time - plan.as_of)} ago.`),
        ...plan.notes.map((text) => note(sentence(text)))),
    ]);
  },
};
