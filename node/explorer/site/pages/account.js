// An account with its history and records, and one record.
import { h } from "../dom.js";
import { count, short, textOf } from "../format.js";
import { accountLink, badge, blockLink, bytes, card, code, facts, heading, pager, recordLink, table } from "../parts.js";
import { proofCard } from "../proof.js";
import { receiptTable } from "../receipts.js";
import { batch, call } from "../rpc.js";

const limit = 20;
const builtIn = "accounts";

function recordsCard(query, page) {
  return card("Records", table(page.items, [
    ["Key", ({ owner, key }) => recordLink(owner, key)],
    ["Value", ({ value }) => bytes(value, 80)],
    ["Written in", ({ writtenHeight }) => blockLink(writtenHeight), "number wide"],
  ], { empty: "No records." }), pager(query, "records", page.cursor));
}

export async function account(query, address) {
  const [a, status, history] = await batch([
    ["getAccount", { address }], ["status"], ["listTransactions", { address, cursor: query.get("cursor"), limit, newestFirst: true }]]);
  const records = status.application === builtIn && (await call("listRecords", { owner: address, cursor: query.get("records"), limit }));
  return {
    title: `Account ${short(a.address)}`,
    body: [
      heading("Account", !a.exists && badge("does not exist", "warn")),
      card(null, facts({
        Address: code(a.address),
        Balance: a.exists && !a.data && h("strong", {}, count(a.balance)),
        Data: a.data && bytes(a.data),
        "Next nonce": a.exists && `${count(a.nonce)}${a.pendingNonce > a.nonce ? `, with ${count(a.pendingNonce - a.nonce)} pending` : ""}`,
        "As of block": blockLink(a.height),
      })),
      card("Transactions", receiptTable(history.items), pager(query, "cursor", history.cursor)),
      records && recordsCard(query, records),
      proofCard(`account-${a.address.slice(0, 8)}.json`, "getAccount", { address }),
    ],
  };
}

export async function record(_, owner, key) {
  const r = await call("getRecord", { owner, key });
  const present = r.value !== null;
  return {
    title: "Record",
    body: [
      heading("Record", !present && badge("absent", "warn")),
      card(null, facts({
        Owner: accountLink(r.owner, true),
        Key: bytes(r.key),
        "Key in hex": textOf(r.key) !== null && code(r.key),
        Version: present && count(r.version),
        "Written in block": present && blockLink(r.writtenHeight),
        "As of block": blockLink(r.height),
      })),
      present && card("Value", h("pre", {}, bytes(r.value))),
      proofCard(`record-${r.owner.slice(0, 8)}-${r.key.slice(0, 16)}.json`, "getRecord", { owner, key }),
    ],
  };
}
