// Turns numbers, times and bytes into text.

export const count = (value) => BigInt(value).toLocaleString("en-US");
export const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 }).format;
export const short = (hex) => `${hex.slice(0, 8)}…${hex.slice(-4)}`;
export const plural = (number, noun) => `${count(number)} ${noun}${Number(number) === 1 ? "" : "s"}`;

export function duration(ms) {
  if (ms >= 1000) return `${Number((ms / 1000).toFixed(2))} s`;
  return `${Number(ms.toFixed(ms < 1 ? 2 : ms < 10 ? 1 : 0))} ms`;
}

export function instant(unixMs) {
  const date = new Date(Number(unixMs));
  return Number.isNaN(date.getTime()) ? `${unixMs} (Unix ms)` : date.toISOString().replace("T", " ").replace("Z", " UTC");
}

export function ago(unixMs, now) {
  if (!unixMs) return "genesis";
  const seconds = (now - unixMs) / 1000;
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]].find(([size]) => seconds >= size) ?? [];
  return size ? `${Math.floor(seconds / size)} ${unit} ago` : "just now";
}

export const hexOf = (text) => Array.from(new TextEncoder().encode(text), (byte) => byte.toString(16).padStart(2, "0")).join("");

// textOf gives the bytes as text, or null unless they are UTF-8 without characters
// that hide, or that reorder their neighbours.
export function textOf(hex) {
  const bytes = Uint8Array.from(hex.match(/../g) ?? [], (pair) => parseInt(pair, 16));
  const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
  return /[\p{Cc}\p{Cf}\ufffd]/u.test(text.replace(/[\t\r\n]/g, "")) ? null : text;
}
