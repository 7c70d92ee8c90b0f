// Keeps a page current, sends its forms, and gives it keys. All markup comes from the server.

/** @type {(selector: string, within?: ParentNode) => HTMLElement[]} */
const all = (selector, within = document) => [...within.querySelectorAll(selector)].map((it) => /** @type {HTMLElement} */ (it));

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** Each part of the page as the server last sent it. @type {Map<string, string>} */
const sent = new Map(all("main > *").map((part) => [part.id, part.outerHTML]));

/** The patch set that the user has just acted on, which the next one may replace unasked. @type {string | undefined} */
let settled;
let refreshing = false;
let owed = false;
let toastTimer = 0;

/** @type {(text: string, failed: boolean) => void} */
function toast(text, failed) {
  Object.assign(byId("toast"), { textContent: text, hidden: false, className: failed ? "blocked" : "landed" });
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => (byId("toast").hidden = true), failed ? 12000 : 5000);
}

/** @returns {void} */
function showTimes() {
  for (const time of all("time")) {
    const minutes = (Date.now() - Date.parse(time.getAttribute("datetime") ?? "")) / 60000;
    const [size, unit] = minutes < 60 ? [1, "min"] : minutes < 2880 ? [60, "h"] : [1440, "days"];
    time.textContent = minutes < 1 ? "just now" : `${Math.floor(minutes / size)} ${unit} ago`;
  }
}

const nearby = new IntersectionObserver(
  async (entries) => {
    const due = entries.filter((entry) => entry.isIntersecting).map((entry) => /** @type {HTMLElement} */ (entry.target));
    due.forEach((lines) => nearby.unobserve(lines));
    await Promise.all(due.map(load));
  },
  { rootMargin: "800px" },
);

/** @type {(lines: HTMLElement) => Promise<void>} */
async function load(lines) {
  const response = await fetch(lines.dataset.src ?? "").catch(() => undefined);
  if (response?.ok) {
    lines.innerHTML = await response.text();
    lines.classList.remove("later");
  } else {
    lines.textContent = "This file could not be loaded. Reload the page to try again.";
  }
}

/** @type {(part: ParentNode) => void} */
function prepare(part) {
  for (const lines of all(".later", part)) {
    // A placeholder is as tall as its lines will be, so the page does not jump when they arrive.
    // The server cannot set this, because the content security policy forbids style attributes.
    lines.style.setProperty("--lines", lines.dataset.lines ?? null);
    nearby.observe(lines);
  }
  all("pre[data-name]", part).forEach((output) => (output.scrollTop = output.scrollHeight));
  all("#comment", part).forEach((field) => Object.assign(field, { value: sessionStorage.getItem(location.pathname) ?? "" }));
}

/**
 * Puts `fresh` in the place of `old`, with what the user had opened, scrolled to and focused.
 * @type {(old: HTMLElement, fresh: HTMLElement) => void}
 */
function swap(old, fresh) {
  const focusable = "a, button, summary, input, textarea, pre";
  /** @type {(it: Element) => string} */
  const identity = (it) => [it.tagName, it.id, it.getAttribute("href"), it.closest("[data-name]")?.getAttribute("data-name")].join();
  const active = document.activeElement;
  // A button does not get the focus back, as it may now stand for another task.
  const focused = active && old.contains(active) && active.tagName !== "BUTTON" ? identity(active) : undefined;
  const states = all("[data-name]", old).map((it) => ({
    name: it.dataset.name,
    open: it.hasAttribute("open"),
    left: it.scrollLeft,
    top: it.scrollHeight - it.scrollTop - it.clientHeight < 20 ? Number.MAX_SAFE_INTEGER : it.scrollTop,
  }));
  old.replaceWith(fresh);
  prepare(fresh);
  for (const it of all("[data-name]", fresh)) {
    const state = states.find((known) => known.name === it.dataset.name);
    if (state) {
      it.toggleAttribute("open", state.open);
      it.scrollTo(state.left, Math.min(state.top, it.scrollHeight));
    }
  }
  all(focusable, fresh).find((it) => identity(it) === focused)?.focus({ preventScroll: true });
}

/** @returns {Promise<void>} */
async function update() {
  const url = new URL(location.href);
  const shown = document.getElementById("diff")?.dataset.patchSet;
  if (shown) {
    url.searchParams.set("has", shown);
    if (shown !== settled) url.searchParams.set("show", shown);
  }
  const response = await fetch(url);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) {
    // What is on screen stays, and with it the patch set that the buttons are for.
    if (!document.getElementById("error")) toast(all("h1", page)[0]?.textContent ?? "The page cannot be updated.", true);
    return;
  }
  const parts = all("main > *", page);
  if (parts.length === 0) return;
  document.title = page.title;
  const nav = all("#nav", page)[0];
  if (nav.innerHTML !== byId("nav").innerHTML) swap(byId("nav"), nav);
  if (parts.map((part) => part.id).join() !== [...sent.keys()].join()) {
    sent.clear();
    parts.forEach((part) => sent.set(part.id, ""));
    all("main")[0].replaceChildren(...parts.map((part) => part.cloneNode()));
  }
  for (const part of parts.filter((it) => !it.hasAttribute("data-kept") && it.outerHTML !== sent.get(it.id))) {
    sent.set(part.id, part.outerHTML);
    swap(byId(part.id), part);
  }
  showTimes();
}

/** One at a time, and not while the user is selecting text. @returns {Promise<void>} */
async function refresh() {
  owed = true;
  if (refreshing || document.hidden || getSelection()?.toString()) return;
  [refreshing, owed] = [true, false];
  await update().catch(() => (owed = false));
  refreshing = false;
  if (owed) await refresh();
}

document.addEventListener("submit", async (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (!form.matches(".act")) return;
  event.preventDefault();
  const fields = [...new FormData(form, event.submitter)].map(([name, value]) => [name, String(value)]);
  const body = new URLSearchParams(fields);
  form.inert = true;
  try {
    const response = await fetch("act", { method: "POST", body });
    toast(await response.text(), !response.ok);
    if (response.ok) {
      settled = body.get("patch_set") ?? undefined;
      sessionStorage.removeItem(location.pathname);
      history.replaceState(null, "", location.pathname);
    }
  } catch {
    toast("orc ui cannot be reached. Is it still running?", true);
  }
  form.inert = false;
  await refresh();
});

document.addEventListener("input", () => {
  const field = document.getElementById("comment");
  if (field instanceof HTMLTextAreaElement) sessionStorage.setItem(location.pathname, field.value);
});

document.addEventListener("keydown", (event) => {
  const active = /** @type {HTMLElement} */ (document.activeElement);
  if (active.matches("input, textarea")) {
    if (event.key === "Escape") active.blur();
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const [items, step] = [all(".item"), { j: 1, k: -1 }[event.key]];
  const target = step ? items[Math.max(items.indexOf(active) + step, 0)] : all("[data-key]").find((it) => it.dataset.key === event.key);
  if (target) {
    event.preventDefault();
    if (step || target.matches("input, textarea")) target.focus();
    else target.click();
  } else if (event.key === "/") {
    event.preventDefault();
    location.assign(new URL("tasks#search", document.baseURI));
  }
});

/** A browser has few connections to one host, so only a tab that is in sight holds one. @type {EventSource | undefined} */
let changes;

/** @returns {void} */
function listen() {
  changes?.close();
  if (document.hidden) return;
  changes = new EventSource("changes");
  changes.addEventListener("message", refresh);
  changes.addEventListener("open", () => Object.assign(byId("link"), { textContent: "Live", className: "landed" }));
  changes.addEventListener("error", () => Object.assign(byId("link"), { textContent: "Not connected", className: "blocked" }));
}

document.addEventListener("visibilitychange", listen);
document.addEventListener("selectionchange", () => owed && refresh());
byId("help").addEventListener("click", () => /** @type {HTMLDialogElement} */ (byId("keys")).showModal());
byId("theme").addEventListener("click", () => {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = dataset.theme = isDark ? "light" : "dark";
});
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
if (location.hash === "#search") all("[type=search]")[0]?.focus();
setInterval(showTimes, 20000);
showTimes();
prepare(document);
listen();
