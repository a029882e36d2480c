// The governance proposals, and one of them.
import { h } from "../dom.js";
import { count, instant } from "../format.js";
import { badge, blockLink, card, facts, heading, joined, memberLink, pager, proposalLink, table } from "../parts.js";
import { call, wholeNumber } from "../rpc.js";

const tones = { open: "accent", passed: "good" };
const statusBadge = ({ status }) => badge(status, tones[status]);
const approval = (p) => `${count(p.approvedPower)} of the ${count(p.quorum)} needed`;

export async function proposals(query) {
  const page = await call("listProposals", { cursor: query.get("cursor"), limit: 25 });
  const list = table(page.items, [
    ["Proposal", ({ id }) => proposalLink(id), "tight"],
    ["Status", statusBadge],
    ["Changes", ({ description }) => description.join("; ")],
    ["By", ({ proposer }) => memberLink(proposer.member), "tight wide"],
    ["Approving power", approval, "tight wide"],
  ], { empty: "Nothing has been proposed. Members do that with tagma gov propose.", moving: true });
  return { title: "Proposals", live: true, body: [heading("Proposals"), card(null, list, pager(query, "cursor", page.cursor))] };
}

export async function proposal(_, id) {
  const p = await call("getProposal", { id: wholeNumber(id) });
  const open = p.status === "open";
  const title = `Proposal ${p.id}`;
  return {
    title,
    live: open,
    body: [
      heading(title, statusBadge(p)),
      card("Changes", h("ol", {}, p.description.map((change) => h("li", {}, change)))),
      card(null, facts({
        Proposed: ["by ", memberLink(p.proposer.member), " in block ", blockLink(p.proposedHeight)],
        "Approved by": joined(p.approvals.map(({ member }) => memberLink(member))),
        "Approving power": open && approval(p),
        Expires: !p.endedHeight && instant(p.expires),
        "Ended in block": p.endedHeight && blockLink(p.endedHeight),
      })),
    ],
  };
}
