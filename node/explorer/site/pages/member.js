// The members with the chain's rules and any evidence against them, and one member.
import { h } from "../dom.js";
import { count, duration } from "../format.js";
import { accountLink, card, code, facts, heading, memberLink, note, table } from "../parts.js";
import { saveButton } from "../proof.js";
import { roles, roster, roundTrip, signatures, state, survey } from "../roster.js";
import { call } from "../rpc.js";

const evidenceTable = (items) => table(items.map((evidence, index) => ({ ...evidence, index })), [
  ["Member", ({ member }) => memberLink(member)],
  ["Signed twice", (e) => `a ${e.vote} for height ${count(e.height)}, in epoch ${e.epoch} and view ${e.view}`],
  ["Proof", ({ index }) => saveButton("Download", `evidence-${index}.json`, "listEvidence", {}, index)],
], { empty: "This node has seen no validator sign two conflicting votes." });

export async function members() {
  const [seen, evidence] = await Promise.all([survey(), call("listEvidence")]);
  const { epoch, version, limits } = seen.charter;
  return {
    title: "Members",
    live: true,
    body: [
      heading("Members"),
      card(null, roster(seen), note("A certificate holds the first quorum of votes to reach this node, so a healthy validator is missing from some.")),
      card("Evidence", evidenceTable(evidence.items)),
      card("Rules", facts({
        Epoch: count(epoch),
        "Protocol version": count(version),
        "Largest block": `${count(limits.blockTransactions)} transactions, ${count(limits.blockBytes)} bytes`,
        "Largest transaction": `${count(limits.transactionBytes)} bytes`,
        "Largest record": `a key of ${count(limits.keyBytes)} bytes, a value of ${count(limits.valueBytes)}`,
        "Blocks in flight": count(limits.window),
      })),
    ],
  };
}

export async function member(_, name) {
  const seen = await survey();
  const m = seen.members.find((candidate) => candidate.name === name);
  if (!m) throw new Error(`No member of epoch ${seen.charter.epoch} is named “${name}”.`);
  const { link } = m;
  return {
    title: name,
    live: true,
    body: [
      heading(h("bdi", {}, name), state(m), roles(m)),
      card(null, facts({
        Power: count(m.power),
        "Signed recently": signatures(m, seen.blocks),
        Height: link.heard && count(link.height),
        "Not voting": m.self && !link.voting && seen.node.notVoting,
        Address: link.address,
        "Last error": link.lastError,
        "Round trip": !m.self && roundTrip(m),
        Clock: !m.self && link.heard && `${duration(Math.abs(link.skewMs))} ${link.skewMs < 0 ? "behind" : "ahead of"} this node's`,
        "Node key": accountLink(m.nodeKey, true),
        "Admin key": accountLink(m.adminKey, true),
        "BLS key": code(m.blsKey),
      })),
    ],
  };
}
