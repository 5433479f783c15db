// The tables of jobs: the visitor's own, and everyone's.
import { addressOf, changed, here, jobAddress } from "./address.js";
import { get, visitor } from "./api.js";
import { byId, element, nodes, update } from "./dom.js";
import { counted, date, duration, number, sentence, unixTime } from "./format.js";
import { actionButtons, jobsIn } from "./job_actions.js";
import { badge, choice, field, link, moreControls, note, offsetOf, pager, table } from "./widgets.js";

/** @typedef {import("./job_actions.js").Jobs} Jobs */
/** @typedef {import("./address.js").Choices} Choices */
/** @typedef {{jobs: Jobs[], total_rows: number, total_jobs: number, states: Record<string, number>, problems: string[]}} Found */

const PAGE = 50;
const NEWEST_FIRST = "-submitted";
const STATES = [["", "Any"], ["queued", "In the queue"], ["waiting", "Waiting"], ["running", "Running"], ["held", "Held"],
  ["ended", "Ended"], ["completed", "Completed"], ["failed", "Failed"], ["timeout", "Timed out"], ["out_of_memory", "Out of memory"],
  ["removed", "Cancelled"], ["preempted", "Preempted"], ["node_fail", "Machine lost"]];

/** @type {Set<string>} */
const selected = new Set();
addEventListener("hashchange", () => selected.clear());

/**
 * A row of like jobs loses its first ones as they start, so it is known by its last.
 * @param {Jobs} row
 */
const keyOf = (row) => `${row.submitter} ${row.ids.replace(/\.\d+-(\d+).*/, ".$1")}`;

/** @param {string} label @param {Jobs[]} rows @param {() => void} redraw */
const checkbox = (label, rows, redraw) => element("input", {
  type: "checkbox", "aria-label": label, checked: rows.every((row) => selected.has(keyOf(row))),
  onchange: (event) => {
    for (const row of rows) event.target.checked ? selected.add(keyOf(row)) : selected.delete(keyOf(row));
    redraw();
  },
});

/**
 * Each name in a list is a link that filters by it.
 * @param {string} name @param {string} list
 */
const filterLinks = (name, list) => list && element("span", { class: "quiet" }, ...list.split(",").flatMap((item, index) =>
  [index > 0 && ", ", link(changed({ [name]: item.split(":")[0].trim() }), item)]));

/** @param {Jobs[]} rows @param {boolean} mine @param {() => void} redraw @returns {import("./widgets.js").Column<Jobs>[]} */
function columns(rows, mine, redraw) {
  /**
   * A column that is the same all the way down, and says nothing, is left out.
   * @param {"submitter" | "partition" | "qos" | "account"} name
   */
  const telling = (name) => new Set(rows.map((row) => row[name])).size > 1 || Boolean(here().choices[name]);
  return [
    { label: "Select", class: "select", head: checkbox("Select this page", rows, redraw), cell: (row) => visitor.user && checkbox(`Select ${row.ids}`, [row], redraw) },
    { label: "Job", sort: "-id", class: "id", cell: (row) => link(jobAddress(row.first, row.submitter), row.ids) },
    { label: "Name", sort: "name", class: "text", cell: (row) => row.name },
    { label: "User", sort: "user", cell: (row) => !mine && filterLinks("user", row.user) },
    { label: "State", sort: "state", cell: (row) => element("span", {}, badge(row.state), row.count > 1 && ` × ${number(row.count)}`) },
    { label: "Submitted", sort: NEWEST_FIRST, cell: (row) => date(row.submitted) },
    { label: "Ran for", sort: "-run_time", cell: (row) => (row.run_time > 0 || row.machines !== "") && duration(row.run_time) },
    { label: "Needs", cell: (row) => row.needs },
    { label: "Limits", class: "wraps", cell: (row) => filterLinks("uses", row.limits) },
    { label: "Account", cell: (row) => telling("account") && filterLinks("account", row.account) },
    { label: "Partition", cell: (row) => telling("partition") && filterLinks("partition", row.partition) },
    { label: "QoS", cell: (row) => telling("qos") && filterLinks("qos", row.qos) },
    { label: "Queue", cell: (row) => telling("submitter") && row.submitter },
    { label: "Where or why", class: "text", cell: (row) => row.reason || row.machines },
  ];
}

/** @param {Choices} choices @param {boolean} mine */
function nothingFound(choices, mine) {
  if (Object.keys(choices).length === 0) return note(mine ? "You have no jobs yet. Try: " : "There are no jobs yet. Try: ", element("code", {}, "allot submit -- sleep 60"));
  return note("No job matches. ", choices.search && "A search finds whole words; a * stands for the rest of one, as in train*. ",
    link(addressOf(here().view), "Clear the filters"));
}

/** @param {Found} found @param {Choices} choices @param {boolean} mine @returns {Node[]} */
function draw(found, choices, mine) {
  const redraw = () => update(byId("view"), draw(found, choices, mine));
  const chosen = found.jobs.filter((row) => selected.has(keyOf(row)));
  const counts = Object.entries(found.states).map(([state, count]) =>
    element("a", { key: state, class: "count", href: changed({ state: state.replace(/ /g, "_") }) }, `${number(count)} `, badge(state)));
  return nodes([
    element("div", { class: "toolbar", key: "toolbar" },
      element("div", { id: "totals" }, element("strong", {}, counted(found.total_jobs, "job")), ...counts),
      element("div", { class: "actions" }, chosen.length > 0 && element("span", {}, `${number(jobsIn(chosen))} selected`),
        ...actionButtons(chosen, () => selected.clear()))),
    ...found.problems.map((problem) => note(sentence(problem))),
    found.total_rows === 0 && found.problems.length === 0 && nothingFound(choices, mine),
    found.jobs.length > 0 && table(found.jobs, keyOf, columns(found.jobs, mine, redraw), choices.sort ?? NEWEST_FIRST),
    pager(found.total_rows, PAGE, "Rows"),
  ]);
}

/** @param {boolean} mine @returns {import("./address.js").View} */
const jobsView = (mine) => ({
  title: () => (mine ? "My jobs" : "All jobs"),
  controls: (choices) => nodes([
    field("search", "Search", "search", "Id, name or any word"), choice("state", "State", STATES),
    moreControls("More filters", !mine && field("user", "User"), field("account", "Account"), field("partition", "Partition"),
      field("qos", "QoS"), field("uses", "Limit"), "machine" in choices && field("machine", "Machine"),
      field("from", "Submitted from", "date"), field("to", "to", "date"))]),
  async load(choices) {
    const { search, account, partition, qos, uses, machine } = choices;
    const found = await get("jobs", {
      search, account, partition, qos, uses, machine, user: mine ? visitor.user : choices.user, state: choices.state || "all",
      since: unixTime(choices.from), before: unixTime(choices.to, 1), sort: choices.sort || NEWEST_FIRST,
      offset: String(offsetOf(PAGE)), limit: String(PAGE),
    });
    return draw(found, choices, mine);
  },
});

export const myJobs = jobsView(true);
export const allJobs = jobsView(false);
