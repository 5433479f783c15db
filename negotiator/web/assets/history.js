// The pool's past: its CPUs, its GPUs and its queue.
import { get } from "./api.js";
import { nodes } from "./dom.js";
import { number } from "./format.js";
import { loadPast, periodControls, plot } from "./plot.js";
import { card, note } from "./widgets.js";

/** @typedef {import("./plot.js").Line} Line */

const HEIGHT = 190;
const seriesOf = (/** @type {string} */ resource) => `(pool)||${resource}`;

/** @type {import("./address.js").View} */
export const poolHistory = {
  title: () => "History",
  controls: periodControls,
  async load(choices) {
    const [past, { capacity }] = await Promise.all([loadPast(["cpu", "gres/gpu", "running", "queued"].map(seriesOf), choices), get("summary", { recent: "1" })]);
    /** @param {string} label @param {string} resource @param {string} colour @returns {Line} */
    const line = (label, resource, colour) => ({ label, colour, fill: true, samples: past.series[seriesOf(resource)], value: (sample) => sample.used });
    /** @param {string} resource @returns {Line[]} */
    const inUse = (resource) => [line("In use", resource, "used"), { label: "The pool has now", colour: "faint", dashed: true,
      samples: [{ time: 0, used: 0, outside: 0, max: capacity[resource] ?? 0, waiting: 0 }], value: (sample) => sample.max }];
    /** @param {string} title @param {Line[]} lines */
    const plotted = (title, lines) => card(title, plot(title, lines, past, number, HEIGHT));
    return nodes([
      plotted("CPUs", inUse("cpu")),
      (capacity["gres/gpu"] > 0 || past.series[seriesOf("gres/gpu")].length > 0) && plotted("GPUs", inUse("gres/gpu")),
      plotted("The queue", [{ ...line("Running", "running", "used") }, { ...line("In the queue (right scale)", "queued", "full"), fill: false, ownScale: true }]),
      note("Each point is the highest figure of its stretch of time. Drag over a plot to look closer."),
    ]);
  },
};
