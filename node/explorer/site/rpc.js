// Calls the node. If it asks for a token, the browser prompts for one and sends it
// with each call, so no script ever holds it.

export class NoAnswer extends Error {}

const timeoutMs = 15000;

// Integers past 2^53, such as a far validUntil, keep every digit both ways.
const exact = (_, value, { source } = {}) => (typeof value === "number" && /^\d{16,}$/.test(source) ? BigInt(source) : value);
export const toJSON = (value, indent) => JSON.stringify(value, (_, v) => (typeof v === "bigint" ? JSON.rawJSON(String(v)) : v), indent);

async function request(path, options) {
  let response, answer;
  try {
    // The page's own URL may hold a password, which fetch refuses.
    response = await fetch(new URL(path, location.origin + location.pathname), { ...options, signal: AbortSignal.timeout(timeoutMs) });
    answer = JSON.parse(await response.text(), exact);
  } catch {
    throw new NoAnswer("The node does not answer.");
  }
  if (response.status === 401) throw new Error("The node needs a token: reload, and give it as the password.");
  if (!response.ok) throw new NoAnswer(`The node refused: ${answer.error?.message}.`);
  return answer;
}

const post = (body) => request("./", { method: "POST", headers: { "Content-Type": "application/json" }, body: toJSON(body) });
const message = (method, params, id) => ({ jsonrpc: "2.0", id, method: `tagma_${method}`, params });

function resultOf({ result, error }) {
  if (error) throw new Error(error.message);
  return result;
}

export const call = async (method, params = {}) => resultOf(await post(message(method, params, 1)));

// batch takes [method, params] pairs, and gives their results in order.
export async function batch(calls) {
  if (calls.length === 0) return [];
  return (await post(calls.map(([method, params = {}], id) => message(method, params, id)))).map(resultOf);
}

export const pulse = () => request("pulse.json");

// wholeNumber reads a height or an id from a URL.
export function wholeNumber(text) {
  if (!/^\d+$/.test(text)) throw new Error(`“${text ?? ""}” is not a whole number.`);
  return BigInt(text);
}
