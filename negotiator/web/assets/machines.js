// The machines as a map and a table, and one machine's slots.
import { addressOf, changed, jobAddress } from "./address.js";
import { get, getPage, post, visitor } from "./api.js";
import { element, nodes } from "./dom.js";
import { counted, date, duration, figure, now, number } from "./format.js";
import { badge, bar, button, card, choice, facts, field, link, note, offsetOf, pager, question, report, table } from "./widgets.js";

/** @typedef {{type: string, total: number, free: number}} Gpus */
/** @typedef {{name: string, state: string, reason: string, drained_by: string, since: number | null, features: string[],
 *             jobs: number, gpus: Gpus[], capacity: Record<string, number>, allocated: Record<string, number>}} Machine */
/** @typedef {{name: string, state: string, cpus: number, busy_cpus: number, free_gpus: number}} Tile */
/** @typedef {{name: string, state: string, job: string, user: string, limits: string, cpus: number, memory: number, gpus: number}} Slot */

const PAGE = 50;
const MOST_NAMED_TILES = 120;
const STATES = ["idle", "busy", "full", "draining", "drained", "silent"];

/** @param {string} resource @returns {(machine: Machine) => Node | string} */
const usage = (resource) => (machine) => {
  const [used, all] = [machine.allocated[resource] ?? 0, machine.capacity[resource]];
  return all ? element("div", {}, `${figure(resource, used)} of ${figure(resource, all)}`, bar(resource, used, all)) : "";
};

/** @param {Gpus} gpus */
const freeGpus = (gpus) => `${number(gpus.free)} of ${number(gpus.total)} ${gpus.type || "GPUs"} free`;

/**
 * Why it takes no jobs, and since when.
 * @param {Machine} machine
 */
function trouble(machine) {
  const causes = [machine.state === "silent" && "its agent does not answer", machine.reason && `${machine.reason}${machine.drained_by ? ` (${machine.drained_by})` : ""}`];
  const since = machine.since === null ? "" : `, since ${date(machine.since)}, for ${duration(now() - machine.since)}`;
  return causes.filter(Boolean).join("; ") + since;
}

/** @param {Machine} machine */
function drainButton(machine) {
  if (visitor.level === "user") return null;
  const machines = [machine.name];
  const resume = () => report(post("machines/resume", { machines }).then(() => `Resumed ${machine.name}.`));
  const drain = async () => {
    const reason = await question(`Drain ${machine.name}? Its jobs carry on, and it takes no more.`, `Drain ${machine.name}`, "Reason");
    if (reason !== null) await report(post("machines/drain", { machines, reason }).then(() => `Drained ${machine.name}.`));
  };
  const control = machine.reason ? button("Resume", resume) : button("Drain", drain);
  control.dataset.key = "drain";
  return control;
}

/**
 * The table has the same machines, so Tab passes over the map.
 * @param {Tile[]} tiles
 */
function map(tiles) {
  const named = tiles.length <= MOST_NAMED_TILES;
  const tile = (/** @type {Tile} */ { name, state, cpus, busy_cpus: busy, free_gpus: gpus }) => element("a", {
    key: name, class: `tile state-${state}`, href: addressOf("machine", { name }), tabindex: "-1", style: `--part: ${(100 * busy) / (cpus || 1)}%`,
    title: `${name}: ${state}, ${number(busy)} of ${counted(cpus, "CPU")} in use${gpus > 0 ? `, ${counted(gpus, "GPU")} free` : ""}`,
  }, named && name, named && element("small", {}, gpus > 0 ? `${counted(gpus, "GPU")} free` : state));
  return element("div", { id: "map", class: named ? "map" : "map dense" }, ...tiles.map(tile));
}

/** @type {import("./address.js").View} */
export const machines = {
  title: () => "Machines",
  controls: () => [field("search", "Search", "search", "Name, feature or GPU type"), choice("state", "State", [["", "Any"], ...STATES.map((state) => [state])]),
    field("partition", "Partition"), field("free_gpu", "With a free GPU", "text", "Type, or any")],
  async load({ search, state, partition, free_gpu: gpu, sort = "name" }) {
    const filters = { search, state, partition, free_gpu: gpu };
    /** @type {[{gpus: Gpus[], machines: Tile[]}, {body: Machine[], total: number}]} */
    const [all, page] = await Promise.all([get("machines/map", filters), getPage("machines", { ...filters, sort, offset: String(offsetOf(PAGE)), limit: String(PAGE) })]);
    const counts = STATES.map((name) => /** @type {const} */ ([name, all.machines.filter((tile) => tile.state === name).length]));
    return nodes([
      element("div", { class: "toolbar", key: "toolbar" },
        element("div", { id: "totals" }, element("strong", {}, counted(page.total, "machine")), ...counts.map(([name, count]) =>
          count > 0 && element("a", { key: name, class: "count", href: changed({ state: name }) }, `${number(count)} `, badge(name)))),
        element("div", { id: "gpus" }, ...all.gpus.map((gpus) => link(addressOf("machines", { free_gpu: gpus.type || "any" }), freeGpus(gpus))))),
      map(all.machines),
      page.total === 0 && note("No machine matches."),
      page.body.length > 0 && table(page.body, (machine) => machine.name, [
        { label: "Machine", sort: "name", class: "id", cell: (machine) => link(addressOf("machine", { name: machine.name }), machine.name) },
        { label: "State", sort: "state", cell: (machine) => badge(machine.state) },
        { label: "Jobs", sort: "-jobs", cell: (machine) => number(machine.jobs) },
        { label: "CPUs", sort: "-free_cpus", cell: usage("cpu") },
        { label: "Memory", sort: "-free_memory", cell: usage("mem") },
        { label: "GPUs", sort: "-free_gpus", class: "wraps", cell: (machine) => machine.gpus.map(freeGpus).join(", ") },
        { label: "Features", class: "wraps", cell: (machine) => machine.features.join(", ") },
        { label: "Why it is out", class: "text", cell: trouble },
        { label: "Action", cell: drainButton },
      ], sort),
      pager(page.total, PAGE, "Machines"),
    ]);
  },
};

/** @type {import("./address.js").View} */
export const oneMachine = {
  title: (choices) => `Machine ${choices.name ?? ""}`,
  async load({ name }) {
    /** @type {[Machine[], Slot[]]} */
    const [[machine], slots] = await Promise.all([get("machines", { machine: name }), get("slots", { machine: name })]);
    if (!machine || !name) return [note("The pool has no machine of that name.")];
    return nodes([
      element("div", { class: "toolbar", key: "toolbar" },
        element("div", { id: "totals" }, badge(machine.state), link(addressOf("jobs", { machine: name }), "Its jobs, past and present")), drainButton(machine)),
      card("Resources", facts([["Why it is out", trouble(machine)], ["CPUs", usage("cpu")(machine)], ["Memory", usage("mem")(machine)],
        ["GPUs", machine.gpus.map(freeGpus).join(", ")], ["Features", machine.features.join(", ")]])),
      slots.length > 0 && table(slots, (slot) => slot.name, [
        { label: "Slot", cell: (slot) => slot.name }, { label: "State", cell: (slot) => slot.state },
        { label: "CPUs", cell: (slot) => number(slot.cpus) }, { label: "Memory", cell: (slot) => figure("mem", slot.memory) },
        { label: "GPUs", cell: (slot) => slot.gpus || "" }, { label: "Job", cell: (slot) => slot.job && link(jobAddress(slot.job), slot.job) },
        { label: "User", cell: (slot) => slot.user }, { label: "Limits", class: "wraps", cell: (slot) => slot.limits }]),
    ]);
  },
};
