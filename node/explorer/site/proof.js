// Saves a proved result as the file that `tagma verify` checks.
import { h } from "./dom.js";
import { card, code, note } from "./parts.js";
import { call, toJSON } from "./rpc.js";

// saveButton's file is the result of the call, or one item of it.
export const saveButton = (text, file, method, params, item) =>
  h("button", { type: "button", class: "button", "data-proof": toJSON({ file, method, params, item }) }, text);

export function proofCard(file, method, params) {
  return card("Proof",
    note("This page shows what one node says. A proof is checked offline, against your own copy of the genesis file:"),
    h("pre", {}, code(`tagma verify --genesis genesis.json ${file}`)),
    h("div", { class: "pager" }, saveButton("Download proof", file, method, { ...params, prove: true })));
}

export async function saveProof(request) {
  const { file, method, params, item } = JSON.parse(request);
  const result = await call(method, params);
  const text = toJSON(item === undefined ? result : result.items[item], 2);
  const url = URL.createObjectURL(new Blob([text, "\n"], { type: "application/json" }));
  h("a", { href: url, download: file }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60000);
}
