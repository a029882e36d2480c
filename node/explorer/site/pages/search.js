// Works out what the search box was given, and goes there.
import { h } from "../dom.js";
import { hexOf } from "../format.js";
import { accountLink, card, code, facts, heading, note, route } from "../parts.js";
import { batch, call } from "../rpc.js";

// Nodes keep no index of blocks by hash, so only the newest are looked through.
const searchedBlocks = 1000;

async function byHex(hex, members) {
  const [receipt, account] = await batch([["getTransaction", { hash: hex }], ["getAccount", { address: hex }]]);
  if (receipt.status !== "unknown") return route("tx", hex);
  const member = members.find(({ nodeKey, adminKey }) => nodeKey === hex || adminKey === hex);
  if (member) return route("member", member.name);
  if (account.exists) return route("account", hex);
  const block = (await call("listBlocks", { limit: searchedBlocks })).items.find(({ hash }) => hash === hex);
  return block && route("block", block.height);
}

async function find(text, hex, key) {
  if (hex && key) return route("record", hex, /^0x([0-9a-f]{2})+$/i.test(key) ? key.slice(2).toLowerCase() : hexOf(key));
  const { members } = await call("getMembers");
  if (hex) return byHex(hex, members);
  const member = members.find(({ name }) => name.toLowerCase() === text.toLowerCase());
  if (member) return route("member", member.name);
  const [, word, number] = text.match(/^(block|proposal)?\s*#?(\d[\d,]*)$/i) ?? [];
  return number && route(word?.toLowerCase() ?? "block", number.replaceAll(",", ""));
}

export async function search(_, text = "") {
  const [, digits, key] = text.match(/^(?:0x)?([0-9a-f]{64})(?:[/ ](.+))?$/is) ?? [];
  const hex = digits?.toLowerCase();
  const redirect = await find(text, hex, key);
  if (redirect) return { redirect };
  return {
    title: "Nothing found",
    body: [
      heading("Nothing found"),
      card(null, note("This node knows nothing by “", h("bdi", {}, text), "”."),
        hex && note("A transaction that is unknown here may be on another node. If this is an address, you can prove that ", accountLink(hex), " has no account.")),
      card("What you can search for", facts({
        Block: ["its height, as ", code("12"), `, or the hash of one of the last ${searchedBlocks}`],
        Transaction: "its hash",
        Account: "its address",
        Record: [code("ADDRESS/key"), ", with the key as text or as ", code("0x"), " and hex"],
        Member: "its name, node key or admin key",
        Proposal: code("proposal 3"),
      })),
    ],
  };
}
