// Plots of the negotiator's record, drawn by uPlot, and the controls that choose their period.
import { changed } from "./address.js";
import { get } from "./api.js";
import { element } from "./dom.js";
import { fieldTime, fullDate, unixTime } from "./format.js";
import { choice, field, moreControls } from "./widgets.js";

/** @typedef {{time: number, used: number, outside: number, max: number | null, waiting: number}} Sample */
/** @typedef {{from: number, until: number, series: Record<string, Sample[]>}} Past */
/** @typedef {{label: string, samples: Sample[], value: (sample: Sample) => number | null, colour: string,
 *             fill?: boolean, dashed?: boolean, ownScale?: boolean}} Line */

const UPlot = Reflect.get(window, "uPlot");
const POINTS = 240;
const STEPS = [...Array(13).keys()].flatMap((power) => [1, 2, 5].map((step) => step * 10 ** power));
const dark = matchMedia("(prefers-color-scheme: dark)");

/** @type {Map<HTMLElement, {chart: any, shape: string}>} */
const charts = new Map();
const resizer = new ResizeObserver((entries) => entries.forEach(({ target }) => {
  const chart = charts.get(/** @type {HTMLElement} */ (target))?.chart;
  if (chart && target.clientWidth > 0 && chart.width !== target.clientWidth) chart.setSize({ width: target.clientWidth, height: chart.height });
}));
dark.addEventListener("change", () => [...charts.keys()].forEach((box) => box.isConnected && Reflect.get(box, "draw")(box)));

export const periodControls = () => [
  choice("period", "Period", [["", "Last hour"], ["600", "Last 10 minutes"], ["86400", "Last day"], ["604800", "Last week"],
    ["2592000", "Last 30 days"], ["31536000", "Last year"]]),
  moreControls("Other dates", field("from", "Or from", "datetime-local"), field("to", "to", "datetime-local"))];

/** @param {string[]} names @param {import("./address.js").Choices} choices @returns {Promise<Past>} */
export async function loadPast(names, choices) {
  const [seconds, since, before] = [choices.period || "3600", unixTime(choices.from), unixTime(choices.to)];
  /** @type {{time: number, series: Record<string, Sample[]>}} */
  const { time, series } = names.length === 0 ? { time: Math.floor(Date.now() / 1000), series: {} }
    : await get("limits/history", [["seconds", seconds], ["since", since], ["before", before], ...names.map((name) => ["series", name])]);
  const until = Math.min(time, Number(before || time));
  // A young pool's plots start where its record does.
  const recorded = Math.min(until - 10, ...Object.values(series).map((samples) => samples[0]?.time ?? Infinity));
  return { from: since ? Number(since) : Math.max(recorded, until - Number(seconds)), until, series };
}

/**
 * Every line's value at every change, and at even steps between them for the cursor.
 * @param {Line[]} lines @param {Past} past
 */
function columnsOf(lines, { from, until }) {
  const even = [...Array(POINTS + 1).keys()].map((step) => Math.round(from + ((until - from) * step) / POINTS));
  const changes = lines.flatMap((line) => line.samples.map((sample) => sample.time)).filter((time) => time > from && time < until);
  const times = [...new Set([...even, ...changes])].sort((a, b) => a - b);
  return [times, ...lines.map(({ samples, value }) => {
    let next = 0;
    return times.map((time) => {
      while (next < samples.length && samples[next].time <= time) ++next;
      return next === 0 ? null : value(samples[next - 1]);
    });
  })];
}

/** @param {Line[]} lines @param {(value: number) => string} format @param {number} width @param {number} height */
function optionsOf(lines, format, width, height) {
  const colour = (/** @type {string} */ name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
  const faint = { stroke: colour("line"), width: 1 };
  const axis = { stroke: colour("faint"), font: "11px system-ui, sans-serif", grid: faint, ticks: { ...faint, size: 4 }, gap: 3 };
  /** @param {(value: number) => string} text */
  const upright = (text) => ({ ...axis, incrs: STEPS, space: 24,
    values: (/** @type {any} */ _, /** @type {number[]} */ marks) => marks.map(text),
    size: (/** @type {any} */ _, /** @type {string[] | null} */ marks) => 14 + 6.5 * Math.max(1, ...(marks ?? []).map((mark) => mark.length)) });
  /** @param {number} headroom which differs, so that two level lines do not hide each other */
  const fromZero = (headroom) => ({ range: (/** @type {any} */ _, /** @type {number} */ __, /** @type {number} */ most) => [0, Math.max(most, 1) * headroom] });
  const plainNumber = (/** @type {number} */ value) => value.toLocaleString("en");
  const second = lines.find((line) => line.ownScale);
  const clock = [[86400 * 28, "{MMM}", "\n{YYYY}"], [86400, "{D} {MMM}", "\n{YYYY}"], [60, "{HH}:{mm}", "\n{D} {MMM}", null, "\n{D} {MMM}"], [0.001, "{HH}:{mm}:{ss}", "\n{D} {MMM}", null, "\n{D} {MMM}"]];
  return {
    width, height, scales: { y: fromZero(1.1), own: fromZero(1.4) }, padding: [8, second ? 0 : 24, 0, 0],
    cursor: { y: false, drag: { setScale: false } },
    axes: [{ ...axis, size: 36, space: 70, values: clock.map((row) => [...row, ...Array(8 - row.length).fill(null), 1]) }, upright(format),
      ...(second ? [{ ...upright(plainNumber), scale: "own", side: 1, stroke: colour(second.colour), grid: { show: false } }] : [])],
    series: [{ label: "At", value: (/** @type {any} */ _, /** @type {number | null} */ time) => fullDate(time) || "–" }, ...lines.map((line) => ({
      label: line.label, scale: line.ownScale ? "own" : "y", stroke: colour(line.colour), width: 1.5, points: { show: false },
      fill: line.fill ? `${colour(line.colour)}26` : undefined, dash: line.dashed ? [5, 4] : undefined, paths: UPlot.paths.stepped({ align: 1 }),
      value: (/** @type {any} */ _, /** @type {number | null} */ value) => (value === null ? "–" : line.ownScale ? plainNumber(value) : format(value)),
    }))],
    hooks: { setSelect: [zoom] },
  };
}

/**
 * A stretch that is dragged over becomes the period.
 * @param {any} chart
 */
function zoom(chart) {
  const { left, width } = chart.select;
  const [from, to] = [Math.floor(chart.posToVal(left, "x")), Math.ceil(chart.posToVal(left + width, "x"))];
  chart.setSelect({ left: 0, width: 0 }, false);
  if (width > 4) location.hash = changed({ period: "", from: fieldTime(from), to: fieldTime(to) });
}

/**
 * The arrow keys move the cursor, as the mouse does.
 * @param {any} chart @param {KeyboardEvent} event
 */
function moveCursor(chart, event) {
  const width = chart.over.clientWidth;
  const step = event.key === "ArrowLeft" ? -1 : event.key === "ArrowRight" ? 1 : 0;
  if (step === 0 || event.altKey) return;
  chart.setCursor({ left: chart.cursor.left < 0 ? width : Math.min(width, Math.max(0, chart.cursor.left + (step * width) / 40)), top: 10 });
  event.preventDefault();
}

/** @param {string} label @param {Line[]} lines @param {Past} past @param {(value: number) => string} format */
export function plot(label, lines, past, format, height = 140) {
  const draw = (/** @type {HTMLElement} */ box) => {
    const shape = [dark.matches, ...lines.map((line) => line.label)].join();
    for (const [other, old] of charts) {
      if (other.isConnected && (other !== box || old.shape === shape)) continue;
      old.chart.destroy();
      resizer.unobserve(other);
      charts.delete(other);
    }
    const data = columnsOf(lines, past);
    if (charts.has(box)) return charts.get(box)?.chart.setData(data);
    const chart = new UPlot(optionsOf(lines, format, box.clientWidth, height), data, box);
    box.onkeydown = (event) => moveCursor(chart, event);
    charts.set(box, { chart, shape });
    resizer.observe(box);
  };
  return element("div", { class: "plot", key: "plot", tabindex: "0", role: "group", "aria-label": `Plot of ${label}. The arrow keys give its values.`, draw });
}
