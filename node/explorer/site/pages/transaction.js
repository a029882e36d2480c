// One transaction. Its page is live until it is final.
import { h } from "../dom.js";
import { count, instant, short } from "../format.js";
import { accountLink, blockLink, bytes, card, code, facts, heading, note, table } from "../parts.js";
import { proofCard } from "../proof.js";
import { governance, operation, statusBadge } from "../receipts.js";
import { call, toJSON } from "../rpc.js";

function content(tx) {
  if (tx.operations) return card("Operations", h("ol", {}, tx.operations.map((op) => h("li", {}, operation(op, tx.sender)))));
  const decoded = tx.governance ?? tx.decoded;
  return card("Payload", tx.governance && note(governance(tx.governance)), h("pre", {}, decoded ? toJSON(decoded, 2) : bytes(tx.payload ?? "")));
}

export async function transaction(_, hash) {
  const receipt = await call("getTransaction", { hash });
  const tx = receipt.transaction;
  const final = receipt.height !== undefined;
  return {
    title: `Transaction ${short(receipt.hash)}`,
    live: !final,
    body: [
      heading("Transaction", statusBadge(receipt)),
      card(null, facts({
        Hash: code(receipt.hash),
        Failure: receipt.status === "failed" && h("bdi", {}, `${receipt.reason} (code ${receipt.code})`),
        Block: final && [blockLink(receipt.height), `, at index ${count(receipt.index)}`],
        Time: final && instant(receipt.time),
        Sender: tx && accountLink(tx.sender, true),
        Nonce: tx && count(tx.nonce),
        "Valid until": tx?.validUntil ? instant(tx.validUntil) : undefined,
        Result: receipt.data && bytes(receipt.data),
      }), !tx && note("This node does not have it. That never means unpaid: another node may hold it, or its block may be pruned.")),
      tx && content(tx),
      receipt.events && card("Events", table(receipt.events, [["Name", ({ name }) => h("bdi", {}, name)], ["Data", ({ data }) => bytes(data)]])),
      final && proofCard(`receipt-${receipt.hash.slice(0, 8)}.json`, "getTransaction", { hash }),
    ],
  };
}
