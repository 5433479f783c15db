// The JSON API, which openapi.json describes, and the secret that the page shows to it.

/** @typedef {Record<string, string | undefined> | string[][]} Parameters */
/** @typedef {{user: string, by: string, level: string, id: string, expires: number | null, pool: string}} Visitor */

const PATIENCE_MS = 35000;
// Not a cookie, which a browser would also send to another user's server on another port of this host.
const SESSION_KEY = `allot-session ${location.pathname}`;

export class Refusal extends Error {
  /** @param {number} status 0 if there was no answer @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @type {Visitor} */
export const visitor = { user: "", by: "none", level: "user", id: "", expires: null, pool: "" };

/** @param {string} path @param {RequestInit} options @returns {Promise<{body: any, total: number}>} */
async function request(path, options) {
  const session = localStorage.getItem(SESSION_KEY);
  const secret = session ?? new URLSearchParams(location.search).get("token");
  const abort = new AbortController();
  const timer = setTimeout(() => abort.abort(), PATIENCE_MS);
  const headers = { "Content-Type": "application/json", ...(secret && { Authorization: `Bearer ${secret}` }) };
  try {
    const response = await fetch(`api/v1/${path}`, { ...options, headers, signal: abort.signal });
    const body = await response.json();
    if (response.ok) return { body, total: Number(response.headers.get("X-Total-Count")) };
    if (response.status === 401 && path !== "session" && session === localStorage.getItem(SESSION_KEY)) forgetSession();
    throw new Refusal(response.status, body.error);
  } catch (error) {
    throw error instanceof Refusal ? error : new Refusal(0, "The negotiator does not answer.");
  } finally {
    clearTimeout(timer);
  }
}

/**
 * Those that are empty are left out.
 * @param {Parameters} parameters
 */
export function queryOf(parameters) {
  /** @type {(string | undefined)[][]} */
  const pairs = Array.isArray(parameters) ? parameters : Object.entries(parameters);
  return String(new URLSearchParams(/** @type {string[][]} */ (pairs.filter((pair) => pair[1]))));
}

/**
 * A list, and the size of the whole of which it is a page.
 * @param {string} path @param {Parameters} parameters
 */
export const getPage = (path, parameters) => request(`${path}?${queryOf(parameters)}`, {});

/** @param {string} path @param {Parameters} parameters @returns {Promise<any>} */
export const get = async (path, parameters = {}) => (await getPage(path, parameters)).body;

/** @param {string} path @param {object} body @returns {Promise<any>} */
export const post = async (path, body) => (await request(path, { method: "POST", body: JSON.stringify(body) })).body;

/** @param {string} link its secret part */
export async function signIn(link) {
  localStorage.setItem(SESSION_KEY, (await post("session", { link })).secret);
}

export const hasSession = () => localStorage.getItem(SESSION_KEY) !== null;
export const forgetSession = () => localStorage.removeItem(SESSION_KEY);
