// Finds out who the visitor is, shows the view that the address names, and keeps it and the pool's summary up to date.
import { account, signInHelp, signOut } from "./account.js";
import { addressOf, changed, here } from "./address.js";
import { Refusal, get, hasSession, signIn, visitor } from "./api.js";
import { byId, element, update } from "./dom.js";
import { counted, duration, figure, number, sentence, setPoolTime } from "./format.js";
import { poolHistory } from "./history.js";
import { oneJob } from "./job.js";
import { allJobs, myJobs } from "./jobs.js";
import { limits } from "./limits.js";
import { machines, oneMachine } from "./machines.js";
import { Poll } from "./poll.js";
import { sharing } from "./sharing.js";
import { timeline } from "./timeline.js";
import { button, link, note } from "./widgets.js";

/** @typedef {import("./address.js").View} View */
/** @typedef {{time: number, running: number, waiting: number, queued: number, granting: boolean, problems: string[], awaited_submitters: string[],
 *             machines: Record<string, number>, capacity: Record<string, number>, allocated: Record<string, number>}} Summary */

const TYPING_MS = 300;
const STALE_SECONDS = 15;

/** @type {Map<string, View>} */
const tabs = new Map(Object.entries({ mine: myJobs, jobs: allJobs, limits, machines, timeline, history: poolHistory, sharing }));
const views = new Map([...tabs, ...Object.entries({ job: oneJob, machine: oneMachine, account, queue: allJobs })]);
const controls = /** @type {HTMLFormElement} */ (byId("controls"));

/** @type {{pool: import("./dom.js").Child[][], summary: string, view: string, signIn: string}} */
const problems = { pool: [], summary: "", view: "", signIn: "" };
let shownView = "";
let typingIn = "";

const isKnown = () => visitor.by !== "none";
const viewName = () => (views.has(here().view) && (visitor.user || here().view !== "mine") ? here().view : visitor.user ? "mine" : "jobs");
const currentView = () => views.get(viewName()) ?? allJobs;

function drawStatus() {
  const times = [summaryPoll.asOf, viewPoll.asOf].flatMap((time) => time ?? []);
  const age = isKnown() && times.length > 0 ? (Date.now() - Math.min(...times)) / 1000 : null;
  const failure = problems.summary || problems.view;
  const stale = age !== null && (age > STALE_SECONDS || failure !== "");
  byId("heard").textContent = age === null ? "" : `Updated ${duration(age)} ago`;
  document.body.classList.toggle("stale", stale);
  const lines = [...(failure || stale ? [[sentence(failure || "The pool is slow to answer"), stale && " What is shown may be out of date."]] : []),
    ...(isKnown() && problems.signIn ? [[sentence(problems.signIn)]] : []), ...problems.pool];
  update(byId("problems"), lines.map((line) => element("p", {}, ...line)));
}

/** @param {Summary} summary */
function drawSummary(summary) {
  setPoolTime(summary.time);
  const figures = [["Running", number(summary.running)], ["Waiting", number(summary.waiting)]];
  const deferred = summary.queued - summary.running - summary.waiting;
  if (deferred > 0) figures.push(["Held or deferred", number(deferred)]);
  for (const [label, resource] of [["CPUs", "cpu"], ["Memory", "mem"], ["GPUs", "gres/gpu"]]) {
    const all = summary.capacity[resource];
    if (all) figures.push([label, `${figure(resource, summary.allocated[resource] ?? 0)} of ${figure(resource, all)}`]);
  }
  update(byId("summary"), figures.map(([label, value]) => element("div", {}, element("dt", {}, label), element("dd", {}, value))));
  problems.pool = summary.problems.map((problem) => [sentence(problem)]);
  if (!summary.granting) problems.pool.unshift([`No job starts until these are back: ${summary.awaited_submitters.join(", ") || "the pool's daemons"}.`]);
  if (summary.machines.silent > 0) problems.pool.push(["No agent answers on ", link(addressOf("machines", { state: "silent" }), counted(summary.machines.silent, "machine")), "."]);
}

function drawHeader() {
  const shown = [...tabs].filter(([name]) => isKnown() && (visitor.user || name !== "mine"));
  update(byId("views"), shown.map(([name, view]) => element("a", { key: name, href: addressOf(name), "aria-current": name === viewName() && "page" }, view.title({}))));
  update(byId("visitor"), !isKnown() ? [] : [
    link(addressOf("account"), visitor.user ? `${visitor.user}${visitor.level === "user" ? "" : ` (${visitor.level})`}` : "Read-only: sign in"),
    visitor.by === "session" && button("Sign out", signOut)]);
}

/** @param {string} title */
function setTitle(title) {
  byId("title").textContent = title;
  document.title = `${title} · ${visitor.pool && visitor.pool !== "allot" ? visitor.pool : "Allot"}`;
}

function drawControls() {
  const { choices } = here();
  update(controls, currentView().controls?.(choices) ?? []);
  for (const control of /** @type {NodeListOf<HTMLInputElement>} */ (controls.querySelectorAll("[name]"))) {
    if (control.name !== typingIn) control.value = choices[control.name] ?? "";
  }
}

function show(delay = 0) {
  drawHeader();
  if (!isKnown()) {
    shownView = "";
    setTitle("Sign in");
    problems.pool = [];
    for (const id of ["controls", "summary"]) update(byId(id), []);
    return update(byId("view"), [signInHelp(problems.signIn)]);
  }
  if (here().view !== viewName()) history.replaceState(null, "", addressOf(viewName(), here().choices));
  const title = currentView().title(here().choices);
  setTitle(title);
  if (title !== shownView) {
    if (shownView && !byId("views").contains(document.activeElement)) byId("title").focus();
    shownView = title;
    viewPoll.asOf = null;
    byId("view").replaceChildren(note("Loading…"));
  }
  drawControls();
  byId("view").setAttribute("aria-busy", "true");
  viewPoll.restart(delay);
}

/** @param {import("./api.js").Visitor} found */
function becomeVisitor(found) {
  const same = ["user", "by", "level"].every((name) => Reflect.get(found, name) === Reflect.get(visitor, name));
  Object.assign(visitor, found);
  if (!same || !shownView) show();
}

const summaryPoll = new Poll(() => Promise.all([get("session"), get("summary", { recent: "1" })]), ([found, summary]) => {
  problems.summary = "";
  drawSummary(summary);
  becomeVisitor(found);
  drawStatus();
}, (error) => {
  const refused = error.status === 401;
  problems.summary = refused ? "" : error.message;
  if (refused && visitor.by === "session") problems.signIn = "Your session has ended";
  if (refused && location.search.includes("token=")) problems.signIn ||= "The token in this address is wrong";
  if (refused) becomeVisitor({ user: "", by: "none", level: "user", id: "", expires: null, pool: "" });
  drawStatus();
});

const viewPoll = new Poll(async () => (isKnown() ? currentView().load(here().choices) : null), (content) => {
  problems.view = "";
  if (content && isKnown()) update(byId("view"), content);
  byId("view").removeAttribute("aria-busy");
  drawStatus();
}, (error) => {
  if (!(error instanceof Refusal)) console.error(error);
  if (error.status === 401) return summaryPoll.restart();
  // What was shown stays while the pool is away, but not when it is of other filters or the answer is no.
  const replace = error.status < 500 && error.status > 0 || byId("view").hasAttribute("aria-busy");
  problems.view = replace ? "" : error.message;
  if (replace) {
    viewPoll.asOf = null;
    update(byId("view"), [element("p", { class: "bad" }, sentence(error.message))]);
  }
  drawStatus();
});

async function onAddress() {
  typingIn = "";
  const secret = location.hash.match(/^#sign-in=(.*)/)?.[1];
  if (secret === undefined) {
    if (isKnown()) problems.signIn = "";
    return shownView ? show() : summaryPoll.restart();
  }
  history.replaceState(null, "", location.pathname);
  problems.signIn = await signIn(secret).then(() => "", (error) => error.message);
  shownView = "";
  summaryPoll.restart();
}

function refreshAll() {
  summaryPoll.restart();
  viewPoll.restart();
}

// One run of typing in one field is one step for Back.
controls.addEventListener("input", (event) => {
  const { name, value } = /** @type {HTMLInputElement} */ (event.target);
  const address = changed({ ...(name === "period" && { from: "", to: "" }), [name]: value.trim() });
  name === typingIn ? history.replaceState(null, "", address) : history.pushState(null, "", address);
  typingIn = event.target instanceof HTMLInputElement ? name : "";
  show(typingIn ? TYPING_MS : 0);
});
controls.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  controls.querySelector("input")?.focus();
});
byId("skip").addEventListener("click", () => byId("view").focus());
document.addEventListener("visibilitychange", refreshAll);
addEventListener("storage", () => hasSession() === isKnown() || refreshAll());
addEventListener("refresh", refreshAll);
addEventListener("hashchange", onAddress);
setInterval(drawStatus, 1000);
onAddress();
