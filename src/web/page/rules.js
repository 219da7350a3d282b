// The table of rules, their editor, and saving them.
import { count, percent } from "./format.js";
import { $, folded, h, render, table } from "./view.js";

// A key's hint is an example. A key with `true` or `false` in its place is a switch with that default.
const mainKeys = {
  name: "products", tables: "orders, shop.items", pattern: "from products", user: "web", ttl: "1m", verify: "0 to 1",
  cache: true, enabled: true,
};
const otherKeys = {
  digest: "0x3f2a9c0e5b7d1a46", database: "shop", backend: "main", text_pattern: "report", stale_while_revalidate: "30s",
  stale_if_error: "1h", route: "primary or replica", comment: "", negate: false, cache_empty: true, invalidate: true,
  allow_volatile: false, allow_repeatable_read: false, refresh: false, pin: false,
};
const matchers = ["digest", "pattern", "text_pattern", "tables", "user", "database", "backend"];

const isSwitch = (hint) => typeof hint === "boolean";
const inputs = (keys) => Object.entries(keys).map(([name, hint]) => (isSwitch(hint)
  ? h("label", { class: "switch" }, h("input", { name, type: "checkbox" }), name)
  : h("label", {}, name, h("input", { name, placeholder: hint, required: name === "name", autocomplete: "off" }))));
render($("#main-keys"), inputs(mainKeys));
render($("#other-keys"), inputs(otherKeys));
$("#editor-cancel").onclick = () => $("#editor").close();

// Without a rule it adds one. Only what was changed is sent, so another DBA's change to other keys stays.
export function editRule(rule, change) {
  const form = $("#editor form");
  const valueOf = (input) => (input.type === "checkbox" ? input.checked : input.value.trim() || null);
  const before = new Map();
  for (const [name, hint] of Object.entries({ ...mainKeys, ...otherKeys })) {
    const input = form.elements.namedItem(name);
    if (isSwitch(hint)) input.checked = Boolean(rule?.[name] ?? hint);
    else input.value = rule?.[name] ?? "";
    before.set(input, valueOf(input));
  }
  $("#editor-title").textContent = rule ? `Edit ${rule.name}` : "Add a rule";
  $("#editor-problem").textContent = "";
  form.onsubmit = async (event) => {
    event.preventDefault();
    const changed = [...before].filter(([input, value]) => valueOf(input) !== value);
    const { name, ...keys } = Object.fromEntries(changed.map(([input]) => [input.name, valueOf(input)]));
    try {
      if (!rule) await change("POST", "rules", { name, ...keys });
      else if (changed.length) await change("PUT", "rule", { name: rule.name, new_name: name, ...keys });
      $("#editor").close();
    } catch (error) {
      $("#editor-problem").textContent = error.message;
    }
  };
  $("#editor").showModal();
}

function matches(rule) {
  const given = matchers.filter((key) => rule[key]).map((key) => `${rule.negate && key.endsWith("pattern") ? "not " : ""}${key} ${rule[key]}`);
  return folded(given.join("; ") || "every read");
}

function buttons(rule, last, { act, change }) {
  // A disabled button would lose the focus when its rule reaches an end.
  const move = (label, sign, position) => h("button", {
    "aria-label": `Move ${rule.name} ${label}`,
    "aria-disabled": (position < 1 || position > last) && "true",
    onclick: () => position >= 1 && position <= last && act("PUT", "rule", { name: rule.name, position }),
  }, sign);
  const remove = () => confirm(`Remove the rule ${rule.name}?`) && act("DELETE", "rule", { name: rule.name });
  return [
    move("up", "↑", rule.position - 1), move("down", "↓", rule.position + 1),
    h("button", { "aria-label": `Edit ${rule.name}`, onclick: () => editRule(rule, change) }, "Edit"),
    h("button", { "aria-label": `Remove ${rule.name}`, onclick: remove }, "Remove"),
  ];
}

function showUnsaved(state, act) {
  const [status] = state.status;
  $("#unsaved").hidden = !status.unsaved;
  render($("#unsaved"),
    "The changed rules are in force but not saved, so a restart would lose them.",
    !status.rules_file && " To save them, start Cistern with --rules FILE.",
    status.rules_file && state.may_write && h("button", { class: "main", onclick: () => act("POST", "save") }, "Save"));
}

export function showRules(state, actions) {
  const toggle = (rule) => h("input", {
    type: "checkbox", role: "switch", "aria-label": rule.name, checked: Boolean(rule.enabled), disabled: !state.may_write,
    onchange: ({ target }) => actions.act("PUT", "rule", { name: rule.name, enabled: target.checked }),
  });
  const verified = (rule) => rule.verify > 0 && h("small", {}, `${count(rule.verified)} verified`);
  $("#add-rule").hidden = !state.may_write;
  render($("#rules"), table(state.rules, (rule) => rule.name, "There are no rules, so nothing is cached.", [
    { title: "On", cell: toggle },
    { title: "Rule", kind: "name", cell: (rule) => [rule.name, Boolean(rule.unsaved) && h("small", { class: "note" }, "not saved")] },
    { title: "Matches", kind: "name", cell: matches },
    { title: "TTL", cell: (rule) => (rule.cache ? rule.ttl : "not cached") },
    { title: "Calls", kind: "number", cell: (rule) => [count(rule.calls), verified(rule)] },
    { title: "Hit rate", kind: "number", cell: (rule) => percent(rule.hit_rate) },
    { title: "", kind: "buttons", cell: (rule) => state.may_write && buttons(rule, state.rules.length, actions) },
  ]));
  showUnsaved(state, actions.act);
}
