// Draws one value for each second. The plot stretches, and its labels do not.
import { h, svg } from "./dom.js";

const height = 100;

// ceiling is the round number at the top of the axis, whose half is round too.
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 2)));
  return unit * [1, 2, 4, 6, 8, 10].find((step) => step * unit >= Math.max(value, 2));
}

// path leaves a gap for each null. Its "h0" gives a lone value a stroke to draw.
function path(values, top) {
  const point = (value, x) => `${x + 0.5} ${(height * (1 - value / top)).toFixed(1)}`;
  return values.map((value, x) => (value === null ? "" : `${(values[x - 1] ?? null) === null ? "M" : "L"}${point(value, x)}h0`)).join("");
}

// lone keeps the values that have no neighbour to draw a line to.
const lone = (values) => values.map((value, x) => ((values[x - 1] ?? values[x + 1] ?? null) === null ? value : null));

// A series is { name, values, kind }, where kind is "area", "line" or "faint".
export function chart(title, series, format) {
  const width = series[0].values.length;
  const peak = Math.max(...series.flatMap(({ values }) => values));
  const top = ceiling(peak);
  const lines = series.map(({ values, kind }) => [
    kind === "area" && svg("path", { class: "fill", d: `${path(values, top)}V${height}H0.5Z` }),
    svg("path", { class: `stroke ${kind}`, d: path(values, top) }),
    svg("path", { class: `stroke dots ${kind}`, d: path(lone(values), top) }),
  ]);
  const readings = series[0].values.map((_, x) => {
    const known = series.filter(({ values }) => values[x] !== null).map(({ name, values }) => `${format(values[x])} ${name}`);
    return svg("rect", { x, width: 1, height }, svg("title", {}, `${width - x} s ago: ${known.join(", ") || "no block"}`));
  });
  return h("section", { class: "card chart" },
    h("h2", {}, title, h("span", { class: "legend" }, series.map(({ name, kind }) => h("span", { class: kind }, name)))),
    h("div", { class: "y", "aria-hidden": true }, [top, top / 2, 0].map((value) => h("span", {}, format(value)))),
    svg("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", role: "img", "aria-label": `${title} over ${width} seconds, at most ${format(peak)}` },
      svg("path", { class: "grid", d: [0, height / 2, height].map((y) => `M0 ${y}H${width}`).join("") }), lines, readings),
    h("div", { class: "x", "aria-hidden": true }, [`${width} s ago`, `${width / 2} s ago`, "now"].map((text) => h("span", {}, text))));
}
