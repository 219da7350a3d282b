// The login, the refresh, and what the page says of each action.
import { ask, isLoggedIn, logIn, logOut } from "./api.js";
import { problemsOf, showOverview } from "./overview.js";
import { fetchQueries, showQueries, watchQueries } from "./queries.js";
import { editRule, showRules } from "./rules.js";
import { $ } from "./view.js";

const refreshInterval = 2000;
const messageTime = 10000;
let shownAt = null;
let messageTimer = null;

function say(selector, text) {
  if ($(selector).textContent !== text) $(selector).textContent = text;
  $(selector).hidden = !text;
}

function showMessage(text) {
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => say("#message", ""), messageTime);
  say("#message", text);
}

function showLogin() {
  const wasHidden = $("#login").hidden;
  $("#login").hidden = isLoggedIn();
  $("#leave").hidden = !isLoggedIn();
  if (isLoggedIn()) return;
  for (const part of ["main", "#unsaved"]) $(part).hidden = true;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  if (wasHidden) $("#login").elements.password.focus();
}

// A row that moved between a press and its release would swallow the click.
let released = null;
addEventListener("pointerdown", () => {
  released = new Promise((resume) => {
    for (const event of ["pointerup", "pointercancel"]) addEventListener(event, () => setTimeout(resume), { once: true });
    setTimeout(resume, refreshInterval);
  });
});

async function load() {
  try {
    const [state, queries] = await Promise.all([ask("GET", "state"), fetchQueries()]);
    await released;
    $("main").hidden = false;
    $("main").classList.remove("stale");
    shownAt = new Date();
    say("#about", state.status[0].version);
    say("#problem", problemsOf(state).join("\n"));
    showOverview(state, act);
    showRules(state, { act, change });
    showQueries(queries, { act, refresh }, state.may_write);
  } catch (error) {
    const age = shownAt && isLoggedIn() ? ` The figures are from ${shownAt.toLocaleTimeString()}.` : "";
    $("main").classList.add("stale");
    say("#problem", error.message + age);
  }
  showLogin();
}

// One load runs at a time, and one more may wait, so an old answer never replaces a newer one.
let running = Promise.resolve();
let waiting = null;
function refresh() {
  waiting ??= running.then(() => {
    waiting = null;
    return (running = isLoggedIn() ? load() : Promise.resolve());
  });
  return waiting;
}

// Throws what Cistern refuses it with.
async function change(method, route, body) {
  showMessage("");
  const warning = (await ask(method, route, body)).replace(/^Done\.\s*/, "").trim();
  showMessage(warning && `Done, but ${warning}.`);
  await refresh();
}

const act = (method, route, body) => change(method, route, body).catch((error) => {
  showMessage(error.message);
  return refresh();
});

$("#login").onsubmit = async (event) => {
  event.preventDefault();
  const { user, password } = event.target.elements;
  await logIn(user.value, password.value).then(refresh, (error) => say("#problem", error.message));
  password.value = "";
};
$("#leave").onclick = () => logOut().finally(() => location.reload());
$("#add-rule").onclick = () => editRule(null, change);
$("#window").onchange = refresh;
watchQueries(refresh);
document.onvisibilitychange = () => document.hidden || refresh();
showLogin();
for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resume) => setTimeout(resume, refreshInterval));
}
