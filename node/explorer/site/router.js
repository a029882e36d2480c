// Shows the page that the URL's fragment names, and keeps a live one up to date.
//
// A page is an async function of the fragment's query and path. It returns
// { title, body, live }, or { redirect }.
import { h, morph } from "./dom.js";
import { account, record } from "./pages/account.js";
import { block, blocks } from "./pages/block.js";
import { member, members } from "./pages/member.js";
import { overview } from "./pages/overview.js";
import { proposal, proposals } from "./pages/proposal.js";
import { search } from "./pages/search.js";
import { transaction } from "./pages/transaction.js";
import { NoAnswer } from "./rpc.js";

const pages = new Map(Object.entries({ "": overview, blocks, block, tx: transaction, account, record, members, member, proposals, proposal, search }));
const refreshMs = 1000;
const main = document.querySelector("main");

// visit counts navigations, so that an answer for an earlier page is dropped.
let visit = 0;

export function startRouter() {
  addEventListener("hashchange", open);
  open();
}

export function navigate(fragment) {
  if (location.hash === fragment) open();
  else location.hash = fragment;
}

export function warn(message) {
  const trouble = document.getElementById("trouble");
  if (trouble.textContent !== message) trouble.textContent = message;
}

async function build() {
  const [path, query] = location.hash.slice(2).split("?");
  try {
    const [name, ...parts] = path.split("/").map(decodeURIComponent);
    if (!pages.has(name)) throw new Error("The explorer has no such page.");
    return await pages.get(name)(new URLSearchParams(query), ...parts);
  } catch (error) {
    const lost = error instanceof NoAnswer;
    const title = lost ? "No answer" : "Not found";
    return { title, body: [h("h1", {}, title), h("p", { class: "card note" }, error.message)], live: lost, error };
  }
}

async function open() {
  const mine = ++visit;
  main.ariaBusy = "true";
  let page = await build();
  if (mine !== visit) return;
  if (page.redirect) return location.replace(page.redirect);
  main.replaceChildren(h("div", {}, page.body));
  main.ariaBusy = "false";
  announce(page);
  if (mine > 1) main.focus({ preventScroll: true });
  scrollTo(0, 0);

  while (page.live) {
    await new Promise((resolve) => setTimeout(resolve, refreshMs));
    if (mine !== visit) return;
    if (document.hidden) continue;
    const next = await build();
    if (mine !== visit) return;
    if (next.redirect) return location.replace(next.redirect);
    main.classList.toggle("stale", Boolean(next.error));
    if (next.error) {
      warn(`${next.error.message} What you see is old. Trying again…`);
    } else {
      page = next;
      morph(main.firstChild, h("div", {}, page.body));
      announce(page);
    }
  }
}

function announce(page) {
  warn("");
  main.classList.remove("stale");
  document.title = `${page.title} · Tagma`;
  const section = (fragment) => fragment.slice(2).split(/[/?]/)[0].replace(/s$/, "");
  for (const link of document.querySelectorAll("header nav a")) {
    link.ariaCurrent = section(link.hash) === section(location.hash) ? "page" : null;
  }
}
