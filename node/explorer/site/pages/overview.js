// The first page: what is wrong, how fast the chain runs, and who runs it.
import { chart } from "../chart.js";
import { h } from "../dom.js";
import { ago, compact, count, duration, short } from "../format.js";
import { badge, card, code, heading, muted, note } from "../parts.js";
import { roster, survey } from "../roster.js";
import { pulse } from "../rpc.js";
import { blockTable } from "./block.js";

const averagedSeconds = 10;
const listedBlocks = 5;
const listedFindings = 4;

const sum = (items, field) => items.reduce((total, item) => total + item[field], 0);
const tile = (name, value, detail) => h("div", { class: "card tile" }, h("h2", {}, name), h("strong", {}, value), muted(detail));

function verdict(findings) {
  if (findings.length === 0) return badge("healthy", "good");
  return findings[0].severity === "fault" ? badge("needs attention", "bad") : badge("has warnings", "warn");
}

const finding = ({ severity, cause, cure }) => h("li", { class: severity },
  h("strong", {}, cause), h("span", {}, "Cure: ", cure.split("`").map((part, i) => (i % 2 ? code(part) : part))));

function tiles({ node, members }, seconds) {
  const recent = seconds.slice(-averagedSeconds);
  const blocks = sum(recent, "blocks");
  const validators = members.filter(({ power }) => power);
  return h("div", { class: "tiles" },
    tile("Height", count(node.height), ago(node.blockTime, node.time)),
    tile("Transactions/s", compact(sum(recent, "transactions") / averagedSeconds), blocks ? `in ${compact(blocks / averagedSeconds)} blocks/s` : `no block in ${averagedSeconds} s`),
    tile("Block latency", blocks ? duration(sum(recent, "latencySumMs") / blocks) : "–", "proposal to disk"),
    tile("Pending", count(node.pending), "in this node's pool"),
    tile("Validators voting", `${validators.filter(({ link }) => link.voting).length} of ${validators.length}`, `epoch ${node.epoch}, view ${node.view}`));
}

function charts(seconds) {
  const perBlock = (value) => seconds.map((second) => (second.blocks ? value(second) : null));
  return h("div", { class: "charts" },
    chart("Transactions per second", [{ name: "committed", kind: "area", values: seconds.map((s) => s.transactions) }], compact),
    chart("Block latency", [
      { name: "slowest", kind: "faint", values: perBlock((s) => s.latencyMaxMs) },
      { name: "mean", kind: "line", values: perBlock((s) => s.latencySumMs / s.blocks) },
    ], duration));
}

export async function overview() {
  const [seen, { seconds, findings }] = await Promise.all([survey(), pulse()]);
  const { node } = seen;
  return {
    title: node.name || "Overview",
    live: true,
    body: [
      heading(h("bdi", {}, node.chainName), verdict(findings),
        muted(`${node.consensus.toUpperCase()} · ${node.application} · genesis `, h("code", { title: node.genesisHash }, short(node.genesisHash)))),
      h("ul", { class: "findings" }, findings.slice(0, listedFindings).map(finding)),
      findings.length > listedFindings && note(code("tagma doctor"), ` lists all ${findings.length} findings.`),
      tiles(seen, seconds),
      charts(seconds),
      card("Members", roster(seen)),
      card(["Latest blocks", h("a", { href: "#/blocks" }, "All blocks")], blockTable(seen.blocks.slice(0, listedBlocks), node.time)),
    ],
  };
}
