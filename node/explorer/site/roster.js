// The table of members: their state as this node sees it, and what they signed.
import { h } from "./dom.js";
import { count, duration } from "./format.js";
import { badge, memberLink, muted, table } from "./parts.js";
import { batch } from "./rpc.js";

const recentBlocks = 40;

// survey gives the node's diagnostics, its charter, the newest blocks, and each
// member with its link.
export async function survey() {
  const [node, charter, { items: blocks }] = await batch([["getDiagnostics"], ["getMembers"], ["listBlocks", { limit: recentBlocks }]]);
  const members = charter.members.map((member) => {
    const self = member.name === node.name;
    const link = self ? { connected: true, heard: true, voting: node.voting, height: node.height } : node.links?.find(({ key }) => key === member.nodeKey);
    return { ...member, self, primary: member.name === node.primary, link: link ?? {} };
  });
  return { node, charter, blocks, members };
}

export function state({ link, power }) {
  if (!link.connected) return badge("unreachable", power ? "bad" : "warn");
  if (!link.heard) return badge("connecting");
  if (!power) return badge("following");
  return link.voting ? badge("voting", "good") : badge("not voting", "bad");
}

export const roles = (member) => [member.primary && badge("primary", "accent"), member.self && badge("this node")];
export const roundTrip = ({ link }) => (link.roundTripMs ? duration(link.roundTripMs) : muted("–"));

export function signatures({ name, power }, blocks) {
  const certified = blocks.filter(({ height }) => height > 0).reverse();
  if (certified.length === 0 || !power) return muted("–");
  const signed = certified.map(({ certificate }) => certificate.signers.includes(name));
  return h("span", { class: "signed" },
    h("span", { class: "strip", "aria-hidden": true }, certified.map(({ height }, i) => h("i", { class: signed[i] && "on", title: `Block ${height}` }))),
    muted(`${signed.filter(Boolean).length}/${signed.length}`));
}

export const roster = ({ members, blocks }) => table(members, [
  ["Member", (member) => h("span", { class: "tags" }, memberLink(member.name), roles(member))],
  ["State", state],
  ["Power", ({ power }) => count(power), "number wide"],
  ["Height", ({ link }) => (link.heard ? count(link.height) : muted("–")), "number wide"],
  ["Round trip", roundTrip, "number wide"],
  ["Signed recently", (member) => signatures(member, blocks)],
]);
