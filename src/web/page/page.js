// Text from the server reaches the page only as text nodes. The login is kept in this variable and nowhere else.
let authorization = null;
let refusal = "";

const $ = (selector) => document.querySelector(selector);

function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

function shape(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

const count = (value, digits = 0) => value?.toLocaleString("en", { maximumFractionDigits: digits }) ?? "";
const percent = (value) => (value === null ? "–" : `${count(value, 1)}%`);
const size = (bytes) => (bytes < 2 ** 20 ? `${count(bytes / 2 ** 10)} KB` : `${count(bytes / 2 ** 20, 1)} MB`);
function duration(ms) {
  const [step, unit] = [[3600e3, "h"], [60e3, "min"], [1e3, "s"]].find(([least]) => ms >= least) ?? [1, "ms"];
  return `${count(ms / step, 1)} ${unit}`;
}

// A column is [title, class, a function from a row to its content].
function showTable(id, rows, whenEmpty, columns) {
  const cell = (row, [title, className, content]) => {
    const made = element("td", { className }, content(row) ?? "");
    made.dataset.title = title;
    return made;
  };
  const head = element("tr", {}, ...columns.map(([title, className]) => element("th", { className }, title)));
  const body = rows.map((row) => element("tr", {}, ...columns.map((column) => cell(row, column))));
  const fresh = element("table", { id }, ...(rows.length
    ? [element("thead", {}, head), element("tbody", {}, ...body)]
    : [element("caption", { className: "empty" }, whenEmpty)]));
  // A selection or the focus survives while its table's figures move.
  const old = $(`#${id}`), focused = [...old.querySelectorAll("input")].indexOf(document.activeElement);
  if (!getSelection().isCollapsed && old.contains(getSelection().anchorNode)) return;
  old.replaceWith(fresh);
  fresh.querySelectorAll("input")[focused]?.focus();
}

function showChart(id, history, measure, least, format) {
  const points = history.slice(1).map((now, index) => [now.age, measure(history[index], now)]);
  if (points.length < 2) return $(id).replaceChildren(element("p", { className: "empty" }, "Collecting figures…"));
  const span = points[0][0], top = Math.max(least, ...points.map(([, value]) => value));
  const line = points.map(([age, value]) => `${100 - (100 * age) / span},${99 - (98 * value) / top}`).join(" ");
  const caption = (left, right) => element("figcaption", {}, element("span", {}, left), element("span", {}, right));
  $(id).replaceChildren(
    caption(format(top), `now ${format(points.at(-1)[1])}`),
    shape("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
      shape("polygon", { points: `0,100 ${line} 100,100` }), shape("polyline", { points: line })),
    caption(`${duration(span * 1000)} ago`, "now"));
}

function ruleSwitch(rule, mayWrite) {
  return element("input", {
    type: "checkbox", role: "switch", ariaLabel: rule.name, checked: Boolean(rule.enabled), disabled: !mayWrite,
    onchange: async ({ target }) => {
      const body = JSON.stringify({ name: rule.name, enabled: target.checked });
      refusal = await ask("api/rule", { method: "PUT", body }).then(() => "", (error) => error.message);
      refresh();
    },
  });
}

function show(state) {
  const [cache] = state.cache, [status] = state.status;
  $("#about").textContent = status.version + (status.unsaved ? " · changed rules are not saved to the file" : "");
  $("#figures").replaceChildren(...[
    ["Hit rate", percent(cache.hit_rate)], ["Statements", count(cache.calls)],
    ["Database time saved", duration(cache.saved_ms)], ["Database time spent", duration(cache.database_ms)],
    [`Memory, of ${size(cache.memory_limit)}`, size(cache.memory_used)],
  ].map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value))));
  showChart("#rate-chart", state.history, (a, b) => (100 * (b.served - a.served)) / (b.calls - a.calls || 1), 100, percent);
  showChart("#saved-chart", state.history, (a, b) => (b.saved_ms - a.saved_ms) / (a.age - b.age), 1, duration);

  const query = ["Query", "code", (row) => row.digest_text];
  const calls = ["Calls", "number", (row) => count(row.calls)];
  const hitRate = ["Hit rate", "number", (row) => percent(row.hit_rate)];
  showTable("rules", state.rules, "There are no rules, so nothing is cached.", [
    ["On", "", (row) => ruleSwitch(row, state.may_write)], ["Rule", "name", (row) => row.name],
    ["TTL", "", (row) => (row.cache === 0 ? "not cached" : row.ttl)], calls, hitRate]);
  showTable("backends", state.backends, "", [
    ["Backend", "name", (row) => row.name], ["Server", "name", (row) => row.server],
    ["Clients", "number", (row) => count(row.clients)], ["Hits", "", (row) => (row.caching ? "served" : `stopped: ${row.detail}`)]]);
  showTable("members", state.members, "This instance is not in a fleet.", [
    ["Instance", "name", (row) => row.name + (row.self ? " (this one)" : "")], ["Backend", "name", (row) => row.backend],
    ["Lag", "", (row) => row.error ?? duration(row.lag_ms)]]);
  showTable("digests", state.digests, "No statement has passed yet.", [
    query, calls, hitRate, ["Saved", "number", (row) => duration(row.saved_ms)],
    ["Spent", "number", (row) => duration(row.database_ms)],
    ["Not cached", "", (row) => (row.bypasses > row.calls / 10 ? row.bypass_reason : "")]]);
  showTable("bypasses", state.bypasses, "No read has bypassed the cache.", [
    query, calls, ["Why", "", (row) => row.meaning], ["Cure", "", (row) => row.cure]]);
  showTable("advice", state.advice, "There is no advice now.", [
    query, ["Advice", "", (row) => row.detail], ["Statement", "name", (row) => row.statement]]);
  return refusal || status.rules_error;
}

async function ask(path, options) {
  const response = await fetch(path, { ...options, headers: { authorization }, credentials: "omit" })
    .catch(() => Promise.reject(new Error("Cistern does not answer.")));
  if (response.status === 401) authorization = null;
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function refresh() {
  const problem = await ask("api/state").then((response) => response.json()).then((state) => {
    $("main").hidden = $("#leave").hidden = false;
    $("#login").hidden = true;
    return show(state);
  }).catch((error) => error.message);
  if (!authorization) $("#login").hidden = !($("main").hidden = $("#leave").hidden = true);
  Object.assign($("#problem"), { textContent: problem, hidden: !problem });
}

$("#login").onsubmit = (event) => {
  event.preventDefault();
  const { user, password } = event.target.elements;
  authorization = `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`${user.value}:${password.value}`)))}`;
  password.value = "";
  refresh();
};
$("#leave").onclick = () => location.reload();
for (;;) {
  await new Promise((resume) => setTimeout(resume, 2000));
  if (authorization && !document.hidden) await refresh();
}
