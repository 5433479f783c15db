// Signing in and out, and the visitor's sessions and tokens.
import { refresh } from "./address.js";
import { forgetSession, get, post, visitor } from "./api.js";
import { element, nodes } from "./dom.js";
import { fullDate, sentence } from "./format.js";
import { button, card, note, report, table } from "./widgets.js";

/** @typedef {{id: string, kind: string, name: string, made: number, expires: number | null}} Credential */

let newToken = "";
addEventListener("hashchange", () => (newToken = ""));

/** @param {string} why */
export const signInHelp = (why) => card("Get a link",
  why && element("p", { class: "bad" }, sentence(why)),
  element("p", {}, "Run this where you submit jobs, and open the link that it prints:"),
  element("pre", {}, "allot web --link"),
  note("A link works once, within five minutes."));

export const signOut = () => report(post("session/end", {}).then(() => {
  forgetSession();
  return "You have signed out.";
}));

/** @param {Event} event */
async function makeToken(event) {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  await report(post("credentials", Object.fromEntries(new FormData(form))).then((token) => {
    newToken = token.secret;
    form.reset();
    return `Made the token ${token.name}.`;
  }));
  refresh();
}

/** @param {Credential} credential */
const endButton = ({ id, kind }) => button(kind === "token" ? "Revoke" : "End", () =>
  report(post("credentials/revoke", { which: id }).then(() => (kind === "token" ? "The token is revoked." : "The session has ended."))));

/** @type {import("./address.js").View} */
export const account = {
  title: () => "Sessions and tokens",
  async load() {
    if (!visitor.user) return [signInHelp("")];
    /** @type {Credential[]} */
    const all = await get("credentials");
    return nodes([
      all.length > 0 && table(all, (row) => row.id, [
        { label: "Kind", cell: (row) => (row.id === visitor.id ? "this session" : row.kind) }, { label: "Name", class: "text", cell: (row) => row.name },
        { label: "Id", cell: (row) => row.id }, { label: "Made", cell: (row) => fullDate(row.made) },
        { label: "Expires", cell: (row) => fullDate(row.expires) || "never" }, { label: "Action", cell: endButton }]),
      card("A token for a program",
        note("With it a program can do all that you can: read, submit and cancel. It goes in the header Authorization: Bearer TOKEN."),
        element("form", { class: "controls", onsubmit: makeToken },
          element("label", {}, "Name", element("input", { name: "name", required: true })),
          element("label", {}, "Lasts", element("select", { name: "lifetime" }, ...[["30d", "30 days"], ["365d", "A year"], ["unlimited", "Until revoked"]]
            .map(([value, text]) => element("option", { value }, text)))),
          element("button", { class: "primary" }, "Make a token")),
        newToken && note("Copy it now. It is not shown again."), newToken && element("pre", { id: "new-token", tabindex: "0" }, newToken)),
    ]);
  },
};
