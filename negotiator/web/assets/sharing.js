// Fair share and resource pools.
import { fetchJson } from "./api.js?token=TOKEN";
import { bar, byId, element, matches, number, table, update } from "./elements.js?token=TOKEN";

/** @typedef {{account: string, user: string, depth: number, shares: number, normal_shares: number, usage: number,
 *             normal_usage: number, fair_share: number, running: Record<string, number>}} Share */
/** @typedef {{name: string, weight: number, guaranteed: number, allocated: number}} Pool */

const MOST_SHARES = 200;

/** @param {number} fraction */
const percent = (fraction) => `${number(100 * fraction)}%`;

/** @template Row @param {string} title @param {Row[]} rows @param {Record<string, (row: Row) => any>} columns @returns {Node[]} */
function titledTable(title, rows, columns) {
  const part = rows.length > MOST_SHARES ? ` (${MOST_SHARES} of ${number(rows.length)}; search for the others)` : "";
  return rows.length === 0 ? [] : [element("h2", {}, title + part), table(rows.slice(0, MOST_SHARES), columns)];
}

/** @returns {Promise<() => void>} */
export async function loadSharing() {
  /** @type {[{tree: Share[], users: Share[]}, Pool[]]} */
  const [shares, pools] = await Promise.all([fetchJson("shares"), fetchJson("pools")]);
  const wanted = (/** @type {Share} */ share) => matches("share-search", `${share.account} ${share.user}`);
  const total = shares.users.reduce((sum, share) => sum + share.usage, 0) || 1;
  const sections = [
    ...titledTable("Users", shares.users.filter(wanted).sort((a, b) => b.usage - a.usage), {
      User: (share) => share.user,
      "CPUs now": (share) => number(share.running.cpu ?? 0),
      "GPUs now": (share) => share.running["gres/gpu"] ?? "",
      "Billed hours, decayed": (share) => number(share.usage / 3600),
      "Part of all use": (share) => element("div", {}, percent(share.usage / total), bar(share.user, share.usage, total)),
    }),
    ...titledTable("Accounts", shares.tree.length > 1 ? shares.tree.filter(wanted) : [], {
      "Account or user": (share) => "    ".repeat(share.depth) + (share.user || share.account),
      Shares: (share) => number(share.shares),
      "Part of the shares": (share) => (share.depth > 0 ? percent(share.normal_shares) : ""),
      "Part of all use": (share) => percent(share.normal_usage),
      "Fair-share factor": (share) => (share.user ? number(share.fair_share) : ""),
    }),
    ...titledTable("Resource pools", pools.length > 1 ? pools : [], {
      Pool: (pool) => pool.name,
      Weight: (pool) => number(pool.weight),
      "Guaranteed cores": (pool) => number(pool.guaranteed),
      "Allocated cores": (pool) => element("div", {}, number(pool.allocated), pool.guaranteed > 0 && bar(pool.name, pool.allocated, pool.guaranteed)),
    }),
  ];
  return () => update(byId("share-tables"), sections.length > 0 ? sections : [element("p", { class: "note" }, "No use is recorded.")]);
}
