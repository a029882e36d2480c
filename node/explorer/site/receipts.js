// Says what transactions did, in a line each.
import { count, plural } from "./format.js";
import { accountLink, badge, blockLink, bytes, joined, muted, proposalLink, recordLink, table, transactionLink } from "./parts.js";

const tones = { committed: "good", failed: "bad", pending: "warn" };
export const statusBadge = ({ status }) => badge(status, tones[status]);

// operation cuts a user's bytes after most characters.
export function operation(op, sender, most) {
  switch (op.type) {
    case "transfer": return [`Pay ${count(op.amount)} to `, accountLink(op.to), op.ref ? [muted(" for "), bytes(op.ref, most)] : null];
    case "put": return ["Set ", recordLink(sender, op.key), " to ", bytes(op.value, most)];
    case "delete": return ["Delete ", recordLink(sender, op.key)];
    case "expect": return ["Expect ", recordLink(sender, op.key), op.version ? ` at version ${op.version}` : " to be absent"];
    case "open": return ["Open account ", accountLink(op.address)];
    case "mint": return `Mint ${count(op.amount)}`;
    case "burn": return `Burn ${count(op.amount)}`;
    default: return op.type;
  }
}

export const governance = ({ type, proposal }) => joined([`Governance: ${type}`, proposal && proposalLink(proposal)].filter(Boolean), " ");

function summary({ transaction: tx }) {
  if (tx.governance) return governance(tx.governance);
  if (!tx.operations) return `Payload of ${plural((tx.payload ?? "").length / 2, "byte")}`;
  return [operation(tx.operations[0], tx.sender, 32), tx.operations.length > 1 && muted(` and ${tx.operations.length - 1} more`)];
}

export const receiptTable = (receipts) => table(receipts, [
  ["Transaction", ({ hash }) => transactionLink(hash), "tight"],
  ["Block", ({ height }) => blockLink(height), "number wide"],
  ["Sender", ({ transaction }) => accountLink(transaction.sender), "tight wide"],
  ["Does", summary],
  ["Status", statusBadge],
], { empty: "No transactions." });
