// Chooses the view, keeps it up to date, and opens the details of a job or a machine.
import { fetchJson } from "./api.js?token=TOKEN";
import { byId, element, figure, number, update } from "./elements.js?token=TOKEN";
import { loadLimits } from "./limits.js?token=TOKEN";
import { listSlots, loadMachines } from "./machines.js?token=TOKEN";
import { explain, loadQueue, showMoreJobs } from "./queue.js?token=TOKEN";
import { loadSharing } from "./sharing.js?token=TOKEN";

/** @typedef {{running: number, waiting: number, granting: boolean, problems: string[], awaited_submitters: string[],
 *             machines: Record<string, number>, capacity: Record<string, number>, allocated: Record<string, number>}} Summary */

const REFRESH_MS = 2000;
const TYPING_MS = 200;

/**
 * Each fetches a view's data, and gives the function that draws it.
 * @type {Map<string, () => Promise<() => void>>}
 */
const views = new Map([["limits", loadLimits], ["queue", loadQueue], ["machines", loadMachines], ["sharing", loadSharing]]);
const dialog = /** @type {HTMLDialogElement} */ (document.querySelector("dialog"));

/** @type {() => Promise<Node[]>} */
let loadDetail = async () => [];
let timer = 0;
let fetching = false;
let outdated = false;

const currentView = () => (views.has(location.hash.slice(1)) ? location.hash.slice(1) : "limits");

/** @param {Summary} summary @returns {string[]} the pool's problems */
function drawSummary(summary) {
  const figures = [["Running", number(summary.running)], ["Waiting", number(summary.waiting)],
    ["Machines", number(Object.values(summary.machines).reduce((sum, count) => sum + count, 0))]];
  for (const [label, resource] of [["CPUs", "cpu"], ["Memory", "mem"], ["GPUs", "gres/gpu"]]) {
    const all = summary.capacity[resource];
    if (all) figures.push([label, `${figure(resource, summary.allocated[resource] ?? 0)} of ${figure(resource, all)}`]);
  }
  update(byId("summary"), figures.map(([label, value]) => element("div", {}, element("dt", {}, label), element("dd", {}, value))));
  return summary.granting ? summary.problems
    : [`No job starts until these submit daemons are back: ${summary.awaited_submitters.join(", ")}`, ...summary.problems];
}

/** @param {number} delay */
function refreshIn(delay) {
  clearTimeout(timer);
  timer = setTimeout(refresh, delay);
}

/** One at a time, so that typing in a search box does not pile work on a large queue. */
async function refresh() {
  outdated = fetching;
  if (fetching || document.hidden) return;
  fetching = true;
  const began = performance.now();
  /** @type {string[]} */
  let problems;
  try {
    const detail = dialog.open ? loadDetail().catch((error) => [element("p", {}, error.message)]) : null;
    const [summary, draw, nodes] = await Promise.all([fetchJson("summary"), views.get(currentView())?.(), detail]);
    problems = drawSummary(summary);
    if (!outdated) draw?.();
    if (!outdated && nodes) update(byId("detail-body"), nodes);
  } catch (error) {
    problems = [/** @type {Error} */ (error).message];
  }
  fetching = false;
  update(byId("problems"), problems.map((problem) => element("p", {}, problem)));
  // A large pool is asked less often, so that an open page takes a bounded part of the negotiator's time.
  refreshIn(outdated ? 0 : Math.max(REFRESH_MS, 10 * (performance.now() - began)));
}

function showView() {
  for (const name of views.keys()) {
    const link = document.querySelector(`nav a[href="#${name}"]`);
    byId(`${name}-view`).hidden = name !== currentView();
    if (name === currentView()) link?.setAttribute("aria-current", "page");
    else link?.removeAttribute("aria-current");
  }
  refreshIn(0);
}

/** @param {string} title @param {() => Promise<Node[]>} load */
function openDetail(title, load) {
  loadDetail = load;
  byId("detail-title").textContent = title;
  byId("detail-body").replaceChildren();
  if (!dialog.open) dialog.showModal();
  dialog.querySelector("button")?.focus();
  refreshIn(0);
}

document.addEventListener("click", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  const button = target.closest("button") ?? (String(getSelection()) ? null : target.closest("tr")?.querySelector("button"));
  const { job, submitter = "", machine, waitingOn } = button?.dataset ?? {};
  if (job) openDetail(`Job ${job}`, () => explain(job, submitter));
  if (machine) openDetail(`Slots of ${machine}`, () => listSlots(machine));
  if (waitingOn) {
    byId("job-search").value = waitingOn;
    byId("job-state").value = "waiting";
    location.hash = "queue";
  }
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  byId(`${currentView()}-view`).querySelector("input")?.focus();
});
byId("more-jobs").addEventListener("click", () => {
  showMoreJobs();
  refreshIn(0);
});
document.addEventListener("input", () => refreshIn(TYPING_MS));
document.addEventListener("visibilitychange", () => refreshIn(0));
addEventListener("hashchange", showView);
showView();
