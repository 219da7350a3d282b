// The login is a token in the tab's own storage, so it outlives a reload. The password is not kept.
const storageKey = "cistern-token";
const patience = 4000;

export const isLoggedIn = () => sessionStorage.getItem(storageKey) !== null;

async function send(method, route, body, authorization) {
  const options = { method, body, headers: { authorization }, credentials: "omit", signal: AbortSignal.timeout(patience) };
  const [response, text] = await fetch(`api/${route}`, options)
    .then(async (answer) => [answer, await answer.text()])
    .catch(() => Promise.reject(new Error("Cistern does not answer.")));
  if (response.status === 401) sessionStorage.removeItem(storageKey);
  if (!response.ok) throw new Error(text.trim());
  return response.headers.get("content-type") === "application/json" ? JSON.parse(text) : text;
}

export const ask = (method, route, body) =>
  send(method, route, JSON.stringify(body), `Bearer ${sessionStorage.getItem(storageKey)}`);

export async function logIn(user, password) {
  const login = btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${password}`)));
  sessionStorage.setItem(storageKey, await send("POST", "login", undefined, `Basic ${login}`));
}

export const logOut = () => ask("DELETE", "login").finally(() => sessionStorage.removeItem(storageKey));
