import { duration } from "./format.js";
import { h } from "./view.js";

// Samples come every two seconds, so after a longer pause Cistern itself was not running.
const longestStep = 6;

// A line for each stretch of traffic. Where no statement passed there is a gap, and not a zero.
export function chart(history, span, measure, least, format) {
  const stretches = [[]];
  history.slice(1).forEach((now, index) => {
    const before = history[index];
    const isGap = now.calls === before.calls || before.age - now.age > longestStep;
    if (isGap) stretches.push([]);
    else stretches.at(-1).push({ from: before.age, to: now.age, value: measure(before, now) });
  });
  const top = Math.max(least, ...stretches.flat().map(({ value }) => value));
  const x = (age) => Math.max(0, 100 - (100 * age) / span);
  const y = (value) => 99 - (98 * value) / top;
  const shapes = stretches.filter((steps) => steps.length).flatMap((steps) => {
    const [first] = steps;
    const line = [`${x(first.from)},${y(first.value)}`, ...steps.map(({ to, value }) => `${x(to)},${y(value)}`)].join(" ");
    return [h("polygon", { points: `${x(first.from)},100 ${line} ${x(steps.at(-1).to)},100` }), h("polyline", { points: line })];
  });
  const last = stretches.at(-1).at(-1);
  const caption = (left, right) => h("figcaption", {}, h("span", {}, left), h("span", {}, right));
  return [
    caption(format(top), last ? `now ${format(last.value)}` : "idle"),
    h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, shapes),
    caption(`${duration(span * 1000)} ago`, "now"),
  ];
}
