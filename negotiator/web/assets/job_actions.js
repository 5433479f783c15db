// Cancelling, holding, releasing and requeueing jobs. The daemons decide who may.
import { post, visitor } from "./api.js";
import { counted, number } from "./format.js";
import { button, question, report } from "./widgets.js";

/** @typedef {{submitter: string, ids: string, first: string, count: number, user: string, state: string, name: string,
 *             needs: string, limits: string, partition: string, qos: string, account: string, machines: string,
 *             reason: string, submitted: number, ended: number | null, run_time: number}} Jobs */
/** @typedef {{label: string, path: string, done: string, suits: (state: string) => boolean, stops: boolean}} Action */

export const QUEUED = ["waiting", "running", "held"];

/** @type {Action[]} */
const ACTIONS = [
  { label: "Cancel", path: "cancel", done: "Cancelled", suits: (state) => QUEUED.includes(state), stops: true },
  { label: "Hold", path: "hold", done: "Held", suits: (state) => state === "waiting" || state === "running", stops: true },
  { label: "Release", path: "release", done: "Released", suits: (state) => state === "held", stops: false },
  { label: "Requeue", path: "requeue", done: "Requeued", suits: (state) => state !== "waiting" && state !== "held", stops: true },
];

/** @param {Jobs[]} rows */
export const jobsIn = (rows) => rows.reduce((sum, row) => sum + row.count, 0);

/** @param {Action} action @param {Jobs[]} rows @returns {Promise<string>} */
async function carryOut(action, rows) {
  const answers = await Promise.allSettled([...new Set(rows.map((row) => row.submitter))].map((submitter) =>
    post(`jobs/${action.path}`, { submitter, jobs: rows.filter((row) => row.submitter === submitter).map((row) => row.ids) })));
  const failures = answers.flatMap((answer) => (answer.status === "rejected" ? [answer.reason] : []));
  const sum = (/** @type {string} */ name) => answers.reduce((all, answer) => all + (answer.status === "fulfilled" ? answer.value[name] : 0), 0);
  if (failures.length === answers.length) throw failures[0];
  return [`${action.done} ${counted(sum("changed"), "job")}.`, sum("denied") > 0 && `Not yours to change: ${number(sum("denied"))}.`,
    sum("wrong_state") > 0 && `Not in a state for that: ${number(sum("wrong_state"))}.`,
    ...failures.map((failure) => `Others were refused: ${failure.message}.`)].filter(Boolean).join(" ");
}

/** @param {Action} action @param {Jobs[]} rows @param {() => void} after */
async function offer(action, rows, after) {
  const running = action.stops ? jobsIn(rows.filter((row) => row.state === "running")) : 0;
  const what = jobsIn(rows) === 1 ? `job ${rows[0].ids}` : counted(jobsIn(rows), "job");
  const ended = jobsIn(rows.filter((row) => !QUEUED.includes(row.state)));
  const title = [`${action.label} ${what}?`, running > 0 && `This stops ${counted(running, "running job")}.`,
    ended > 0 && `This runs ${counted(ended, "ended job")} again.`].filter(Boolean).join(" ");
  if ((running + ended > 0 || action.path === "cancel") && (await question(title, `${action.label} ${what}`)) === null) return;
  await report(carryOut(action, rows).finally(after));
}

/**
 * Each acts on those of the jobs that it suits.
 * @param {Jobs[]} rows @param {() => void} after @returns {Node[]}
 */
export const actionButtons = (rows, after = () => {}) => (!visitor.user ? [] : ACTIONS.map((action) => {
  const suited = rows.filter((row) => action.suits(row.state));
  return button(action.label, () => offer(action, suited, after), suited.length > 0);
}));
