// The list of digests, and the details of one.
import { ask } from "./api.js";
import { count, duration, percent } from "./format.js";
import { $, figures, folded, h, prose, render, table } from "./view.js";

const pageSize = 50;
const wanted = { search: "", sort: "calls", ascending: false, offset: 0 };
let opened = null;

const keyOf = ({ digest, backend, database, user }) => ({ digest, backend, database, user });
const missCauses = {
  miss_first: "First seen", miss_expired: "Expired", miss_dropped: "Dropped for room",
  miss_evicted: "Evicted by a write", miss_flushed: "Flushed",
};

export function watchQueries(refresh) {
  $("#search").oninput = ({ target }) => {
    Object.assign(wanted, { search: target.value, offset: 0 });
    refresh();
  };
  $("#detail").onclose = () => { opened = null; };
}

export async function fetchQueries() {
  const [rows, detail] = await Promise.all([ask("POST", "digests", wanted), opened && ask("POST", "digest", opened)]);
  if (rows.length || wanted.offset === 0) return { rows, detail };
  wanted.offset = 0;
  return fetchQueries();
}

function notCached(row) {
  if (row.last_reason) return row.last_reason === "not_a_read" ? "" : row.last_reason.replaceAll("_", " ");
  const [commonest] = Object.keys(missCauses).sort((a, b) => row[b] - row[a]);
  return row.misses > 1 && row.misses > row.calls / 10 && missCauses[commonest].toLowerCase();
}

const cacheButton = (row, { act }, mayWrite) => mayWrite && row.last_reason === "no_rule" &&
  h("button", { onclick: () => act("POST", "cache", { digest: row.digest }) }, "Cache");

function showDetail({ digests: [row], bypasses, evictions, mismatches }, actions, mayWrite) {
  const part = (title, ...content) => h("section", { key: title }, h("h3", {}, title), content.flat());
  const list = (title, rows, key, columns) => rows.length > 0 && part(title, h("table", {}, table(rows, key, "", columns)));
  const number = (title, name) => ({ title, kind: "number", cell: (each) => count(each[name]) });
  const words = (title, name) => ({ title, kind: "prose", cell: (each) => prose(each[name]) });
  const holds = ({ reason }) => reason !== "not_a_read" && (reason !== "no_rule" || row.last_reason === reason);
  const close = h("button", { key: "close", onclick: () => $("#detail").close() }, "Close");
  const head = h("div", { class: "bar" }, h("h2", {}, row?.digest ?? "Query"), h("span", { class: "actions" }, close, row && cacheButton(row, actions, mayWrite)));
  if (!row) return render($("#detail"), head, "Its statistics have been reset.");
  render($("#detail"), head,
    h("pre", {}, row.digest_text),
    h("dl", { class: "figures" }, figures([
      ["User", row.user], ["Database", row.database], ["Rule", row.rule ?? "none"], ["Calls", count(row.calls)],
      ["Hit rate", percent(row.hit_rate)], ["Verified", count(row.verified)],
    ])),
    row.misses > 0 && part("Why it missed", h("dl", { class: "figures" }, figures([
      ...Object.entries(missCauses).map(([name, title]) => [title, count(row[name])]),
      ["Refills unchanged", count(row.unchanged)],
    ]))),
    list("Writes that evicted it", evictions.toSorted((a, b) => b.misses - a.misses), (each) => [each.write_digest, each.write_text], [
      { title: "Write", kind: "code", cell: (each) => folded(each.write_text) },
      number("Misses", "misses"), number("Unchanged", "unchanged"), words("Cure", "cure")]),
    list("Why it was not cached", bypasses.filter(holds), (each) => each.reason, [
      words("Why", "meaning"), number("Calls", "calls"), words("Cure", "cure")]),
    list("Answers that differed from the cache", mismatches, (each) => [each.found_by, each.difference], [
      words("Tables", "tables"), words("Found by", "found_by"), words("Difference", "difference"), number("Calls", "calls")]),
    row.evicts && part("What it evicts", h("p", {}, row.evicts), h("p", {}, row.why_no_finer)));
}

function showPages(rows, refresh) {
  const found = rows[0]?.found ?? 0;
  const turn = (label, offset) => {
    const exists = offset >= 0 && offset < found;
    const onclick = () => exists && Object.assign(wanted, { offset }) && refresh();
    return h("button", { "aria-disabled": !exists && "true", onclick }, label);
  };
  render($("#pages"),
    found > 0 && h("span", {}, `${count(wanted.offset + 1)} to ${count(wanted.offset + rows.length)} of ${count(found)}`),
    found > pageSize && h("span", { class: "actions" }, turn("Previous", wanted.offset - pageSize), turn("Next", wanted.offset + pageSize)));
}

export function showQueries({ rows, detail }, actions, mayWrite) {
  const sorted = (title, sort, kind, cell) => {
    const isChosen = wanted.sort === sort;
    const onclick = () => {
      Object.assign(wanted, { sort, ascending: isChosen ? !wanted.ascending : kind !== "number", offset: 0 });
      actions.refresh();
    };
    const order = isChosen && (wanted.ascending ? "ascending" : "descending");
    return { title, kind, cell, head: h("th", { class: kind, "aria-sort": order }, h("button", { onclick }, title)) };
  };
  const open = (row) => h("button", {
    key: "open",
    onclick: async () => {
      opened = keyOf(row);
      await actions.refresh();
    },
  }, "Details");
  const whenEmpty = wanted.search ? "No query matches the search." : "No statement has passed yet.";
  render($("#digests"), table(rows, keyOf, whenEmpty, [
    sorted("Query", "digest_text", "code", (row) => folded(row.digest_text)),
    sorted("User", "user", "", (row) => row.user),
    sorted("Calls", "calls", "number", (row) => count(row.calls)),
    sorted("Hit rate", "hit_rate", "number", (row) => percent(row.hit_rate)),
    sorted("Misses", "misses", "number", (row) => count(row.misses)),
    sorted("Saved", "saved_ms", "number", (row) => duration(row.saved_ms)),
    sorted("Spent", "database_ms", "number", (row) => duration(row.database_ms)),
    { title: "Why no hit", cell: notCached },
    { title: "", kind: "buttons", cell: (row) => [cacheButton(row, actions, mayWrite), open(row)] },
  ]));
  showPages(rows, actions.refresh);
  if (!opened || !detail) return;
  showDetail(detail, actions, mayWrite);
  if (!$("#detail").open) $("#detail").showModal();
}
