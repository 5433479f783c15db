// All that chooses what is shown lives in the address, as #VIEW?NAME=VALUE, so reload, Back and a shared link work.
import { queryOf } from "./api.js";

/** @typedef {Record<string, string | undefined>} Choices */
/** @typedef {{title: (choices: Choices) => string, controls?: (choices: Choices) => Node[],
 *             load: (choices: Choices) => Promise<Node[]>}} View */

/** @returns {{view: string, choices: Choices}} */
export function here() {
  const [view, ...query] = location.hash.slice(1).split("?");
  return { view, choices: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

/** @param {string} view @param {Choices} choices */
export const addressOf = (view, choices = {}) => `#${view}?${queryOf(choices)}`.replace(/\?$/, "");

/**
 * This view with some choices changed, from its first page unless they say otherwise.
 * @param {Choices} changes
 */
export const changed = (changes) => addressOf(here().view, { ...here().choices, page: "", ...changes });

/** @param {string} job @param {string} submitter */
export const jobAddress = (job, submitter = "") => addressOf("job", { id: job, submitter });

/** Has the page ask again now. */
export const refresh = () => dispatchEvent(new Event("refresh"));
