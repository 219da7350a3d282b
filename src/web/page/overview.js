// The recent figures, the advice, and the state of the servers.
import { chart } from "./chart.js";
import { count, duration, percent, size } from "./format.js";
import { $, figures, folded, h, prose, render, table } from "./view.js";

function showFigures(state) {
  const span = Number($("#window").value);
  const history = state.history.filter(({ age }) => age <= span);
  const gain = (name) => (history.at(-1)?.[name] ?? 0) - (history[0]?.[name] ?? 0);
  const [cache] = state.cache;
  render($("#figures"), figures([
    ["Hit rate", percent((100 * gain("served")) / gain("calls"))],
    ["Statements", count(gain("calls"))],
    ["Spared, net", count(gain("net_spared"))],
    ["Database time saved", duration(gain("saved_ms"))],
    ["Database time spent", duration(gain("database_ms"))],
    [`Memory, of ${size(cache.memory_limit)}`, size(cache.memory_used)],
  ]));
  render($("#rate-chart"), chart(history, span, (a, b) => (100 * (b.served - a.served)) / (b.calls - a.calls), 100, percent));
  render($("#saved-chart"), chart(history, span, (a, b) => (b.saved_ms - a.saved_ms) / (a.age - b.age), 1, duration));
}

function showAdvice(state, act) {
  const cure = (row) => [...prose(row.cure), row.run_on === "database" && h("pre", {}, row.statement)];
  const button = (row) => row.run_on === "console" && state.may_write &&
    h("button", { title: row.statement, onclick: () => act("POST", "advice", { statement: row.statement }) }, "Apply");
  const keyOf = (row) => [row.kind, row.digest, row.write_digest, row.statement, row.cure, row.digest ? "" : row.detail.match(/".*"/)];
  render($("#advice"), table(state.advice, keyOf, "There is no advice now.", [
    { title: "Query", kind: "code", cell: (row) => folded(row.digest_text) },
    { title: "Finding", kind: "prose", cell: (row) => folded(row.detail) },
    { title: "Cure", kind: "prose", cell: cure },
    { title: "At stake", kind: "number", cell: (row) => row.database_ms > 0 && duration(row.database_ms) },
    { title: "", kind: "buttons", cell: button },
  ]));
}

function stateOf(backend) {
  if (!backend.up) return "The database does not answer.";
  return backend.caching ? null : `Hits have stopped: ${backend.detail}`;
}

function showServers(state) {
  render($("#backends"), table(state.backends, (row) => row.name, "", [
    { title: "Backend", kind: "name", cell: (row) => row.name },
    { title: "Server", kind: "name", cell: (row) => row.server },
    { title: "Clients", kind: "number", cell: (row) => count(row.clients) },
    { title: "State", cell: (row) => stateOf(row) ?? "Hits are served." },
  ]));
  render($("#members"), table(state.members, (row) => [row.backend, row.name], "This instance is not in a fleet.", [
    { title: "Instance", kind: "name", cell: (row) => row.name + (row.self ? " (this one)" : "") },
    { title: "Backend", kind: "name", cell: (row) => row.backend },
    { title: "Lag", cell: (row) => row.error ?? duration(row.lag_ms) },
  ]));
}

export const problemsOf = (state) =>
  [...state.backends.map((row) => stateOf(row) && `${row.name}: ${stateOf(row)}`), state.status[0].rules_error].filter(Boolean);

export function showOverview(state, act) {
  showFigures(state);
  showAdvice(state, act);
  showServers(state);
}
