// Numbers, amounts and times in words.

let skew = 0;

/**
 * Ages are counted on the pool's clock, which the browser's may not match.
 * @param {number} time
 */
export function setPoolTime(time) {
  const seen = time + 0.5 - Date.now() / 1000;
  skew = Math.abs(seen) < 5 ? 0 : seen;
}

/** @returns {number} Unix seconds */
export const now = () => Date.now() / 1000 + skew;

const NUMBERS = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const DATES = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" });
const FULL_DATES = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit" });

/** @param {number} value */
export const number = (value) => NUMBERS.format(value);

/** @param {number} fraction */
export const percent = (fraction) => `${number(Math.round(1000 * fraction) / 10)}%`;

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {Intl.DateTimeFormat} format @returns {(time: number | null) => string} */
const dateIn = (format) => (time) => (time === null || Math.abs(time) > 8e12 ? "" : format.format(time * 1000));
export const date = dateIn(DATES);
export const fullDate = dateIn(FULL_DATES);

/** @param {number} seconds @returns {string} */
export function duration(seconds) {
  const whole = Math.max(0, Math.round(seconds));
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m ${whole % 60}s`;
  if (whole < 86400) return `${Math.floor(whole / 3600)}h ${Math.floor(whole / 60) % 60}m`;
  return `${Math.floor(whole / 86400)}d ${Math.floor(whole / 3600) % 24}h`;
}

/**
 * An amount in the unit that suits its resource.
 * @param {string} resource @param {number} amount
 */
export function figure(resource, amount) {
  if (resource === "seconds") return duration(amount);
  if (resource !== "mem" && resource !== "disk") return number(amount);
  const mebibytes = resource === "mem" ? amount : amount / 1024;
  if (mebibytes < 1024) return `${number(mebibytes)} MiB`;
  return mebibytes < 2 ** 20 ? `${number(mebibytes / 1024)} GiB` : `${number(mebibytes / 2 ** 20)} TiB`;
}

/**
 * The daemons' messages begin in lower case and have no full stop.
 * @param {string} text
 */
export const sentence = (text) => text.replace(/^[a-z]+(?= )/, (word) => word[0].toUpperCase() + word.slice(1)).replace(/([^.])$/, "$1.");

/**
 * A date field's value, in local time, as Unix seconds.
 * @param {string | undefined} text @param {number} daysLater
 */
export function unixTime(text, daysLater = 0) {
  if (!text) return "";
  const time = new Date(text.includes("T") ? text : `${text}T00:00`);
  time.setDate(time.getDate() + daysLater);
  return Number.isNaN(time.getTime()) ? text : String(Math.max(0, Math.floor(time.getTime() / 1000)));
}

/**
 * The other way round.
 * @param {number} time
 */
export function fieldTime(time) {
  const moment = new Date(time * 1000);
  return new Date(moment.getTime() - moment.getTimezoneOffset() * 60000).toISOString().slice(0, 19);
}
