// The list of blocks, and one block.
import { ago, count, instant, short } from "../format.js";
import { blockLink, button, card, code, facts, heading, joined, memberLink, muted, pager, route, table } from "../parts.js";
import { receiptTable } from "../receipts.js";
import { batch, wholeNumber } from "../rpc.js";

const pageItems = 25;

const signers = ({ certificate }) => (certificate.signers?.length ? joined(certificate.signers.map(memberLink)) : muted("nobody: it follows from the genesis file"));

export const blockTable = (headers, now) => table(headers, [
  ["Height", ({ height }) => blockLink(height)],
  ["Time", ({ time }) => ago(time, now), "tight"],
  ["Transactions", ({ transactionCount }) => count(transactionCount), "number"],
  ["Hash", ({ hash }) => code(short(hash)), "tight wide"],
  ["Signed by", signers, "wide"],
], { moving: true });

export async function blocks(query) {
  const [node, page] = await batch([["getDiagnostics"], ["listBlocks", { cursor: query.get("cursor"), limit: pageItems }]]);
  return { title: "Blocks", live: true, body: [heading("Blocks"), card(null, blockTable(page.items, node.time), pager(query, "cursor", page.cursor))] };
}

export async function block(query, height) {
  const [b, status] = await batch([["getBlock", { height: wholeNumber(height) }], ["status"]]);
  const from = Number(wholeNumber(query.get("from") ?? "0"));
  const hashes = b.transactions ?? [];
  const receipts = await batch(hashes.slice(from, from + pageItems).map((hash) => ["getTransaction", { hash }]));
  const title = `Block ${count(b.height)}`;
  return {
    title,
    body: [
      heading(title, b.height > status.earliestHeight && button("← Previous", route("block", b.height - 1)), b.height < status.height && button("Next →", route("block", b.height + 1))),
      card(null, facts({
        Hash: code(b.hash),
        Time: b.height > 0 && instant(b.time),
        "Epoch and view": `${b.epoch}, ${b.certificate.view}`,
        "Signed by": signers(b),
        [b.height > 0 ? "Parent hash" : "Genesis hash"]: code(b.parentHash),
        "State root": code(b.stateRoot),
        "Transactions root": code(b.transactionsRoot),
        "BLS signature": b.height > 0 && code(b.certificate.signature),
      })),
      card(`Transactions (${count(hashes.length)})`, receiptTable(receipts.filter((r) => r.transaction)), pager(query, "from", from + pageItems < hashes.length && from + pageItems)),
    ],
  };
}
