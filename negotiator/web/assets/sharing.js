// Fair share and resource pools.
import { addressOf } from "./address.js";
import { get } from "./api.js";
import { element, nodes } from "./dom.js";
import { number, percent } from "./format.js";
import { bar, choice, field, link, note, offsetOf, pager, table } from "./widgets.js";

/** @typedef {{account: string, user: string, depth: number, shares: number, normal_shares: number, pool_shares: number, usage: number,
 *             normal_usage: number, usage_among_siblings: number, fair_share: number, running: Record<string, number>}} Share */
/** @typedef {{name: string, weight: number, guaranteed: number, allocated: number}} Pool */

const PAGE = 50;

/** @param {number} used @param {number} share */
const against = (used, share) => element("div", {}, `${percent(used)} against ${percent(share)}`, bar("Use against share", used, share));

/** @param {Share[]} rows */
const accountTable = (rows) => table(rows, (row) => `${row.account} ${row.user}`, [
  { label: "Account or user", cell: (row) => element("span", { style: `padding-left: ${row.depth}rem` },
    link(addressOf("jobs", { account: row.account, user: row.user }), row.user || element("strong", {}, row.account))) },
  { label: "Shares", cell: (row) => number(row.shares) },
  { label: "Use and share, among siblings", cell: (row) => row.depth > 0 && against(row.usage_among_siblings, row.normal_shares) },
  { label: "Use and share, of the pool", cell: (row) => row.depth > 0 && against(row.normal_usage, row.pool_shares) },
  { label: "Fair-share factor", cell: (row) => row.user && number(row.fair_share) }]);

/** @param {Share[]} rows @param {string} order */
const userTable = (rows, order) => table(rows, (row) => row.user, [
  { label: "User", sort: "user", cell: (row) => link(addressOf("jobs", { user: row.user }), row.user) },
  { label: "CPUs now", cell: (row) => number(row.running.cpu ?? 0) },
  { label: "GPUs now", cell: (row) => row.running["gres/gpu"] },
  { label: "Billed hours, decayed", sort: "-usage", cell: (row) => number(row.usage / 3600) },
  { label: "Part of all use", cell: (row) => element("div", {}, percent(row.normal_usage), bar(row.user, row.normal_usage, 1)) }], order);

/** @param {Pool[]} pools */
const poolTable = (pools) => table(pools, (pool) => pool.name, [
  { label: "Resource pool", cell: (pool) => pool.name }, { label: "Weight", cell: (pool) => number(pool.weight) },
  { label: "Guaranteed cores", cell: (pool) => number(pool.guaranteed) },
  { label: "Allocated cores", cell: (pool) => element("div", {}, number(pool.allocated), pool.guaranteed > 0 && bar(pool.name, pool.allocated, pool.guaranteed)) }]);

/** @type {import("./address.js").View} */
export const sharing = {
  title: () => "Sharing",
  controls: () => [field("search", "Search", "search", "User or account"), choice("by", "Show", [["", "Accounts, or else users"], ["users", "Users"]])],
  async load({ search, by, sort = "-usage" }) {
    /** @type {[{tree: Share[], users: Share[], total_tree: number, total_users: number}, Pool[]]} */
    const [shares, pools] = await Promise.all([get("shares", { search, sort, offset: String(offsetOf(PAGE)), limit: String(PAGE) }), get("pools")]);
    // A pool with no accounts has only the root.
    const byAccount = by !== "users" && shares.total_tree > (search ? 0 : 1) && shares.tree.some((share) => share.depth > 0);
    const total = byAccount ? shares.total_tree : shares.total_users;
    return nodes([
      total === 0 ? note(search ? "No user or account matches." : "No use is recorded.") : byAccount ? accountTable(shares.tree) : userTable(shares.users, sort),
      pager(total, PAGE, "Rows"),
      pools.length > 1 && poolTable(pools),
    ]);
  },
};
