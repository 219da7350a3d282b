// Describes a part of the page, and updates its elements in place, so that the focus, a selection and the scroll
// position survive a refresh. Text from the server reaches the page only as text nodes and attribute values.

export const $ = (selector) => document.querySelector(selector);

// `key` tells a child from its siblings. An attribute that is false or absent is left out, and so is such a child.
export const h = (tag, attributes = {}, ...children) => ({ tag, attributes, children });

const described = new WeakMap();

function create(parent, { tag }) {
  if (!tag) return document.createTextNode("");
  const namespace = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  return document.createElementNS(namespace, tag);
}

function update(node, description) {
  if (!description.tag) {
    if (node.data !== description.text) node.data = description.text;
    return;
  }
  const before = described.get(node)?.attributes ?? {};
  for (const name of Object.keys({ ...before, ...description.attributes })) {
    const value = description.attributes[name] ?? false;
    if (name.startsWith("on") || name === "checked") node[name] = value;
    else if (name === "key" || value === before[name]) continue;
    else if (value === false) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  render(node, ...description.children);
}

export function render(parent, ...children) {
  const unused = new Map([...parent.childNodes].map((node) => [described.get(node)?.identity ?? node, node]));
  const nodes = children.flat().flatMap((child, place) => {
    if (child === false || child === null || child === undefined || child === "") return [];
    const description = child.tag ? child : { text: String(child) };
    const identity = JSON.stringify([description.tag, description.attributes?.key ?? place]);
    const node = unused.get(identity) ?? create(parent, description);
    unused.delete(identity);
    update(node, description);
    described.set(node, { identity, attributes: description.attributes });
    return [node];
  });
  for (const node of unused.values()) node.remove();
  arrange(parent, nodes);
}

// Moving an element takes its focus and its selection, so the others move around the one that has either.
function arrange(parent, nodes) {
  const selected = getSelection().isCollapsed ? null : getSelection().anchorNode;
  let next = parent.firstChild;
  for (const node of nodes) {
    const stays = node === next || node.contains(document.activeElement) || node.contains(selected);
    if (stays) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

// A column has a `title`, a `cell` function of a row, and may have a `kind` for its style and a `head`.
export function table(rows, keyOf, whenEmpty, columns) {
  if (!rows.length) return [h("caption", {}, whenEmpty)];
  const head = ({ title, kind, head: own }) => own ?? h("th", { class: kind }, title);
  const cell = (row, { title, kind, cell: content }) => h("td", { class: kind, "data-title": title }, content(row));
  return [
    h("thead", {}, h("tr", {}, columns.map(head))),
    h("tbody", {}, rows.map((row) => h("tr", { key: keyOf(row) }, columns.map((column) => cell(row, column))))),
  ];
}

export const figures = (pairs) => pairs.map(([name, value]) => h("div", { key: name }, h("dt", {}, name), h("dd", {}, value)));

// Cistern's own sentences put the names of keys and commands in backticks.
export const prose = (text) => text?.split("`").map((part, place) => (place % 2 ? h("code", {}, part) : part)) ?? [];

// Long text shows its start and its end, where a query's tables and conditions are, and opens to the whole.
export function folded(text) {
  const longest = 160;
  if (!text || text.length <= longest) return text;
  const brief = `${text.slice(0, 50)} … ${text.slice(-(longest - 50))}`;
  return h("details", { class: "folded" }, h("summary", {}, brief), text);
}
