// The pieces from which pages are made.
import { h } from "./dom.js";
import { count, short, textOf } from "./format.js";

export const route = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;
export const code = (text) => h("code", {}, text);
export const muted = (...text) => h("span", { class: "muted" }, text);
export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);
export const joined = (items, separator = ", ") => items.flatMap((item, i) => (i ? [separator, item] : [item]));

const hexLink = (page, hex, whole) => h("a", { href: route(page, hex), title: hex }, code(whole ? hex : short(hex)));
export const accountLink = (address, whole) => hexLink("account", address, whole);
export const transactionLink = (hash, whole) => hexLink("tx", hash, whole);
export const blockLink = (height) => h("a", { href: route("block", height) }, count(height));
export const memberLink = (name) => h("a", { href: route("member", name) }, h("bdi", {}, name));
export const proposalLink = (id) => h("a", { href: route("proposal", id) }, `Proposal ${id}`);
export const recordLink = (owner, key) => h("a", { href: route("record", owner, key) }, bytes(key, 60));

// bytes shows a user's bytes as text where that is faithful, and otherwise as hex.
export function bytes(hex, most = Infinity) {
  if (hex === "") return muted("empty");
  const text = textOf(hex);
  const clip = (whole) => (whole.length > most ? `${whole.slice(0, most).toWellFormed()}…` : whole);
  return text === null ? code(clip(`0x${hex}`)) : h("bdi", { class: "text" }, clip(text));
}

export const heading = (title, ...beside) => h("div", { class: "heading" }, h("h1", {}, title), beside);
export const card = (title, ...content) => h("section", { class: "card" }, title && h("h2", {}, title), content);
export const note = (...text) => h("p", { class: "note" }, text);
export const button = (text, href) => h("a", { class: "button", href }, text);

// facts lists the entries of an object, without those that are absent.
export function facts(entries) {
  const known = Object.entries(entries).filter(([, value]) => value !== undefined && value !== false);
  return h("dl", {}, known.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

// table takes columns as [title, cell of an item, class]. A "wide" column is left out on a phone.
export function table(items, columns, { empty = "None.", moving = false } = {}) {
  if (items.length === 0) return note(empty);
  const head = h("tr", {}, columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title)));
  const rows = items.map((item) => h("tr", {}, columns.map(([, cell, kind]) => h("td", { class: kind }, cell(item)))));
  return h("div", { class: "scroll" }, h("table", { class: moving && "moving" }, h("thead", {}, head), h("tbody", {}, rows)));
}

// pager links to the first and next pages of a list whose place is the query's parameter of that name.
export function pager(query, name, next) {
  const at = (place) => {
    const changed = new URLSearchParams(query);
    if (place) changed.set(name, place);
    else changed.delete(name);
    return `${location.hash.split("?")[0]}?${changed}`;
  };
  if (!next && !query.has(name)) return null;
  return h("div", { class: "pager" }, query.has(name) && button("First page", at(null)), next ? button("Next page", at(next)) : null);
}
