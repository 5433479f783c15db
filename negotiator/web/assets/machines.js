// The machines, and one machine's slots.
import { fetchJson } from "./api.js?token=TOKEN";
import { bar, byId, counted, element, figure, matches, number, stateWord, table, update } from "./elements.js?token=TOKEN";

/** @typedef {{name: string, state: string, reason: string, features: string[], jobs: number,
 *             capacity: Record<string, number>, allocated: Record<string, number>}} Machine */
/** @typedef {{name: string, state: string, job: string, user: string, limits: string, cpus: number, memory: number, gpus: number}} Slot */

const MOST_MACHINES = 200;

/** @param {string} resource @returns {(machine: Machine) => Node | string} */
const usage = (resource) => (machine) => {
  const [used, all] = [machine.allocated[resource] ?? 0, machine.capacity[resource]];
  return all ? element("div", {}, `${figure(resource, used)} of ${figure(resource, all)}`, bar(resource, used, all)) : "";
};

/** @returns {Promise<() => void>} */
export async function loadMachines() {
  /** @type {Machine[]} */
  const all = await fetchJson("machines");
  const found = all.filter((machine) => matches("machine-search", [machine.name, machine.state, ...machine.features].join(" ")));
  return () => {
    update(byId("machine-table"), found.length === 0 ? [] : [table(found.slice(0, MOST_MACHINES), {
      Machine: (machine) => element("button", { class: "link", "data-machine": machine.name }, machine.name),
      State: (machine) => stateWord(machine.state),
      Jobs: (machine) => number(machine.jobs),
      CPUs: usage("cpu"),
      Memory: usage("mem"),
      GPUs: usage("gres/gpu"),
      Features: (machine) => machine.features.join(", "),
      Reason: (machine) => machine.reason,
    })]);
    const total = counted(found.length, "machine");
    byId("machine-note").textContent = found.length > MOST_MACHINES ? `These are ${MOST_MACHINES} of ${total}. Search for the others.` : `${total}.`;
  };
}

/** @param {string} machine @returns {Promise<Node[]>} */
export async function listSlots(machine) {
  /** @type {Slot[]} */
  const slots = await fetchJson("slots", { machine });
  return [table(slots, {
    Slot: (slot) => slot.name,
    State: (slot) => slot.state,
    CPUs: (slot) => number(slot.cpus),
    Memory: (slot) => figure("mem", slot.memory),
    GPUs: (slot) => slot.gpus || "",
    Job: (slot) => slot.job,
    User: (slot) => slot.user,
    Limits: (slot) => slot.limits,
  })];
}
