// The JSON API, which openapi.json describes.

const PATIENCE_MS = 15000;
const token = new URLSearchParams(location.search).get("token") ?? "";

/**
 * @param {string} path
 * @param {Record<string, string> | string[][]} parameters
 * @returns {Promise<any>}
 */
export async function fetchJson(path, parameters = {}) {
  const abort = new AbortController();
  setTimeout(() => abort.abort(), PATIENCE_MS);
  const response = await fetch(`api/v1/${path}?${new URLSearchParams(parameters)}`, {
    headers: { Authorization: `Bearer ${token}` },
    signal: abort.signal,
  }).catch(() => Promise.reject(new Error("The negotiator does not answer. What is shown may be out of date.")));
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}
