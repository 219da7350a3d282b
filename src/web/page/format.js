export const count = (value, digits = 0) => value?.toLocaleString("en", { maximumFractionDigits: digits }) ?? "";
export const percent = (value) => (Number.isFinite(value) ? `${count(value, 1)}%` : "–");
export const size = (bytes) => (bytes < 2 ** 20 ? `${count(bytes / 2 ** 10)} KB` : `${count(bytes / 2 ** 20, 1)} MB`);

export function duration(ms) {
  const [step, unit] = [[3600e3, "h"], [60e3, "min"], [1e3, "s"]].find(([least]) => ms >= least) ?? [1, "ms"];
  return `${count(ms / step, 1)} ${unit}`;
}
