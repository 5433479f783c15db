// The queue, and one job's explanation.
import { fetchJson } from "./api.js?token=TOKEN";
import { byId, counted, duration, element, jobLink, number, stateWord, table, update } from "./elements.js?token=TOKEN";
import { holderLinks } from "./limits.js?token=TOKEN";

/** @typedef {{submitter: string, ids: string, first: string, count: number, user: string, state: string, name: string,
 *             needs: string, limits: string, machines: string, reason: string, submitted: number, run_time: number}} Jobs */
/** @typedef {{text: string, origin: string, held_by: import("./limits.js").Holder[]}} Blocker */
/** @typedef {{condition: string, never: number, not_now: number}} Condition */
/** @typedef {{state: string, summary: string, never: boolean, machines: number, place_in_line: number | null,
 *             estimated_start: number | null, remedies: string[], blockers: Blocker[], conditions: Condition[]}} Explanation */

const MOST_ROWS = 1000;
let rowsWanted = 100;

export function showMoreJobs() {
  rowsWanted = Math.min(rowsWanted * 2, MOST_ROWS);
}

/** @returns {Promise<() => void>} */
export async function loadQueue() {
  /** @type {{jobs: Jobs[], more: boolean, problems: string[]}} */
  const found = await fetchJson("jobs", { search: byId("job-search").value, state: byId("job-state").value, limit: String(rowsWanted) });
  const several = new Set(found.jobs.map((row) => row.submitter)).size > 1;
  const inLine = (/** @type {Jobs} */ row) => row.state === "waiting" || row.state === "held";
  return () => {
    update(byId("job-table"), found.jobs.length === 0 ? [] : [table(found.jobs, {
      Job: (row) => jobLink(row.ids, row.first, row.submitter),
      Count: (row) => (row.count > 1 ? number(row.count) : ""),
      Queue: (row) => (several ? row.submitter : ""),
      User: (row) => row.user,
      State: (row) => stateWord(row.state),
      Time: (row) => duration(inLine(row) ? Date.now() / 1000 - row.submitted : row.run_time),
      Name: (row) => row.name,
      Needs: (row) => row.needs,
      Limits: (row) => row.limits,
      "Where or why": (row) => row.reason || row.machines,
    })]);
    const total = counted(found.jobs.reduce((sum, row) => sum + row.count, 0), "job");
    byId("job-note").textContent = [found.more ? `These are the first ${total}. Search for others.` : `${total}.`, ...found.problems].join(" ");
    byId("more-jobs").hidden = !found.more || rowsWanted === MOST_ROWS;
  };
}

/** @param {Blocker} blocker */
const blockerItem = (blocker) => element("li", {}, blocker.text,
  blocker.origin && element("p", { class: "note" }, `Set: ${blocker.origin}`),
  blocker.held_by.length > 0 && element("p", { class: "note" }, "Held by ", ...holderLinks(blocker.held_by)));

/** @param {string} title @param {Node[]} items */
const titledList = (title, items) => (items.length === 0 ? [] : [element("h3", {}, title), element("ul", {}, ...items)]);

/** @param {string} job @param {string} submitter @returns {Promise<Node[]>} */
export async function explain(job, submitter) {
  /** @type {Explanation} */
  const why = await fetchJson("why", { job, submitter });
  const conditions = why.conditions.filter((row) => row.never + row.not_now > 0);
  const start = why.estimated_start === null ? "" : ` Estimated start: ${new Date(why.estimated_start * 1000).toLocaleString()}.`;
  return [
    element("p", {}, stateWord(why.state), `: ${why.summary}`),
    element("p", { class: why.never ? "never" : "" }, why.never && "It can never run as the job and the pool now are. ",
      why.place_in_line !== null && `Place in line: ${number(why.place_in_line)}.`, start),
    ...titledList("In its way", why.blockers.map(blockerItem)),
    ...(conditions.length === 0 ? [] : [element("h3", {}, `Of ${counted(why.machines, "machine")}, each of these rules out`),
      table(conditions, { Condition: (row) => row.condition, "For good": (row) => row.never, "For now": (row) => row.not_now })]),
    ...titledList("What would let it start", why.remedies.map((remedy) => element("li", {}, remedy))),
  ];
}
