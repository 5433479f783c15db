// One job: why it is where it is, its times, its use against its request, its steps and the end of its output.
import { addressOf, changed, refresh } from "./address.js";
import { get, visitor } from "./api.js";
import { element, nodes } from "./dom.js";
import { counted, date, duration, fullDate, now, number, sentence } from "./format.js";
import { actionButtons } from "./job_actions.js";
import { holderLinks } from "./limits.js";
import { badge, bar, card, facts, link, note, table } from "./widgets.js";

/** @typedef {{number: number, name: string, tasks: number, cpus: number, machines: string[], started: number,
 *             ended: number | null, exit_code: number, signal: number, cancelled: boolean}} Step */
/** @typedef {import("./job_actions.js").Jobs & {command: string, folder: string, eligible: number | null,
 *             started: number | null, time_limit: number | null, starts: number | null, steps: Step[]}} Job */
/** @typedef {{text: string, origin: string, held_by: import("./limits.js").Holder[]}} Blocker */
/** @typedef {{measured: number | null, output: string, error: string, advice: string[],
 *             use: {resource: string, asked: number | null, used: number, text: string}[]}} Run */
/** @typedef {{summary: string, never: boolean, machines: number, place_in_line: number | null, estimated_start: number | null,
 *             likely_start: number | null, no_estimate: string, remedies: string[], hints: string[], blockers: Blocker[],
 *             conditions: {condition: string, never: number, not_now: number}[], run: Run | null}} Explanation */
/** @typedef {{text: string, path: string, size: number, cut: boolean}} Output */

const EXPLAIN_SECONDS = 10;

/** @param {string} title @param {import("./dom.js").Child[][]} items */
const titledList = (title, items) =>
  (items.length === 0 ? [] : [element("h3", {}, title), element("ul", {}, ...items.map((item) => element("li", {}, ...item)))]);

/** @param {Explanation} why */
function explanation(why) {
  const conditions = why.conditions.filter((row) => row.never + row.not_now > 0);
  return card("Explanation",
    element("p", {}, sentence(why.summary)),
    why.never && element("p", { class: "bad" }, "It can never run as the job and the pool now are."),
    facts([["Place in line", why.place_in_line && number(why.place_in_line)], ["Likely to start", fullDate(why.likely_start ?? null)],
      ["Starts by", fullDate(why.estimated_start)], ["No estimate", why.no_estimate]]),
    ...titledList("In its way", why.blockers.map((blocker) => [blocker.text, blocker.origin && note(`Set: ${blocker.origin}`),
      blocker.held_by.length > 0 && note("Held by ", ...holderLinks(blocker.held_by))])),
    conditions.length > 0 && element("h3", {}, `Of ${counted(why.machines, "machine")}, each of these rules out`),
    conditions.length > 0 && table(conditions, (row) => row.condition, [{ label: "Condition", class: "text", cell: (row) => row.condition },
      { label: "For good", cell: (row) => row.never }, { label: "For now", cell: (row) => row.not_now }]),
    ...titledList("What would let it start", [...why.remedies, ...(why.hints ?? [])].map((remedy) => [remedy])));
}

/** @param {Run} run */
const use = (run) => card("Use against request",
  ...run.use.map((row) => element("div", {}, element("p", {}, row.text), row.asked ? bar(row.resource, row.used, row.asked) : null)),
  run.measured && note(`Measured ${duration(now() - run.measured)} ago.`),
  ...titledList("Next time", run.advice.map((advice) => [advice])));

/** @param {Job} job */
const times = (job) => card("Times", facts([
  ["Submitted", fullDate(job.submitted)], ["Eligible", fullDate(job.eligible || null)], ["Started", fullDate(job.started)],
  ["Ended", fullDate(job.ended)],
  ["Waited", (job.state === "waiting" || job.started !== null) && duration((job.state === "waiting" ? now() : job.started ?? 0) - job.submitted)],
  ["Ran for", job.started !== null && duration(job.run_time)], ["Time limit", job.time_limit ? duration(job.time_limit) : "none"],
  ["Attempts", (job.starts ?? 0) > 1 && job.starts]]));

/** @param {Job} job */
const request = (job) => card("Request", facts([
  ["User", link(addressOf("jobs", { user: job.user }), job.user)], ["Command", job.command && element("code", {}, job.command)], ["Folder", job.folder],
  ["Needs", job.needs], ["Limits", job.limits], ["Account", job.account], ["Partition", job.partition], ["QoS", job.qos],
  ["Machines", /^[^,[]+$/.test(job.machines) ? link(addressOf("machine", { name: job.machines }), job.machines) : job.machines],
  ["Submit daemon", job.submitter]]));

/** @param {Step} step */
const stepOutcome = (step) =>
  (step.ended === null ? "running" : step.cancelled ? "cancelled" : step.signal ? `signal ${step.signal}` : `exit code ${step.exit_code}`);

/** @param {Step[]} steps */
const stepTable = (steps) => card("Steps", table(steps, (step) => String(step.number), [
  { label: "Step", cell: (step) => step.number }, { label: "Name", class: "text", cell: (step) => step.name },
  { label: "Tasks", cell: (step) => step.tasks }, { label: "CPUs", cell: (step) => step.cpus },
  { label: "Machines", class: "wraps", cell: (step) => step.machines.join(", ") }, { label: "Started", cell: (step) => date(step.started) },
  { label: "Ran for", cell: (step) => duration((step.ended ?? now()) - step.started) }, { label: "Outcome", cell: stepOutcome }]));

/**
 * As a terminal would leave it: no colour codes, and only the last state of a progress bar.
 * @param {string} text
 */
const plain = (text) => text.replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "").split("\n")
  .map((line) => line.split("\r").filter(Boolean).pop() ?? "").join("\n");

/**
 * It follows the end, unless the reader has scrolled away.
 * @param {string} text @returns {(box: HTMLElement) => void}
 */
const follow = (text) => (box) => {
  const atEnd = box.scrollTop + box.clientHeight >= box.scrollHeight - 4;
  if (box.textContent !== text) box.textContent = text;
  if (atEnd) box.scrollTop = box.scrollHeight;
};

/** @param {Job} job @param {Run | null | undefined} run @param {string} stream */
async function output(job, run, stream) {
  if (job.started === null) return null;
  if (job.user !== visitor.user) return card("Output", note(`Only ${job.user} can read it.`));
  const streams = run?.error && run.error !== run.output && element("p", { class: "tabs" }, ...[["", "Output"], ["error", "Errors"]].map(([value, label]) =>
    element("a", { href: changed({ stream: value }), "aria-current": value === stream && "true" }, label)));
  return card("Output", streams, ...await get("output", { job: job.first, submitter: job.submitter, stream }).then(
    (/** @type {Output} */ tail) => [note(tail.cut ? "The end of " : "All of ", element("code", {}, tail.path), tail.size === 0 && ", which is empty"),
      element("pre", { id: "output", key: stream, tabindex: "0", role: "region", "aria-label": "Output", draw: follow(plain(tail.text)) })],
    (error) => [note(sentence(error.message))]));
}

/** @type {{of: string, why: Explanation | null, problem: string, asOf: number, due: number}} */
let waiting = { of: "", why: null, problem: "", asOf: 0, due: 0 };

/**
 * Explaining a wait runs the forecast. So it is asked for seldom, and the rest of the view does not wait for it.
 * @param {Job} job
 */
function explanationOfWait(job) {
  const of = [job.submitter, job.first, job.state].join();
  if (waiting.of !== of) waiting = { of, why: null, problem: "", asOf: 0, due: 0 };
  const [kept, began] = [waiting, now()];
  if (began >= kept.due) {
    kept.due = Infinity;
    get("why", { job: job.first, submitter: job.submitter }).then((why) => ({ why, problem: "", asOf: began }), (error) => ({ problem: error.message }))
      .then((outcome) => Object.assign(kept, outcome, { due: now() + Math.max(EXPLAIN_SECONDS, 5 * (now() - began)) })).then(refresh);
  }
  const age = kept.problem ? sentence(kept.problem) : kept.why ? `Worked out ${duration(now() - kept.asOf)} ago.` : "Working out what else is in its way…";
  const shown = kept.why ? explanation(kept.why) : card("Explanation", element("p", {}, sentence(job.reason)));
  shown.append(note(age));
  return shown;
}

/** @type {import("./address.js").View} */
export const oneJob = {
  title: (choices) => `Job ${choices.id ?? ""}`,
  async load(choices) {
    /** @type {Job} */
    const job = await get("job", { job: choices.id, submitter: choices.submitter });
    /** @type {Explanation | null} */
    const why = job.state === "waiting" || job.state === "held" ? null : await get("why", { job: job.first, submitter: job.submitter });
    return nodes([
      element("div", { class: "toolbar", key: "toolbar" },
        element("div", { id: "totals" }, badge(job.state), element("strong", {}, job.name),
          link(addressOf("jobs", { search: job.first.replace(/\d+$/, "*"), user: job.user }), "Its whole submission")),
        element("div", { class: "actions" }, ...actionButtons([job]))),
      element("div", { class: "columns", key: "columns" },
        element("div", {}, why ? explanation(why) : explanationOfWait(job), await output(job, why?.run, choices.stream ?? ""), job.steps.length > 0 && stepTable(job.steps)),
        element("div", {}, why?.run && why.run.use.length > 0 && use(why.run), times(job), request(job))),
    ]);
  },
};
