// Unlocking, reading, paging and the keyboard.

import { el, notice, sentence } from "./elements.js";
import * as gateway from "./gateway.js";
import { here, link } from "./place.js";
import { incidentView, message, row, runView } from "./views.js";

const byId = (id) => document.getElementById(id);

/** A part of the page that is filled from the gateway. Only its newest read counts. */
class Pane {
  #reading = new AbortController();

  constructor(node, build, failure) {
    Object.assign(this, { node, build, failure });
  }

  /** A read that fails replaces what was shown, which may no longer be true. */
  async read() {
    this.#reading.abort();
    const { signal } = (this.#reading = new AbortController());
    this.node.ariaBusy = "true";
    let content;
    try {
      content = await this.build(signal);
    } catch (error) {
      if (signal.aborted) return;
      if (error.status === 401) return lock("The gateway does not accept that token.");
      content = this.failure(error);
    }
    if (!signal.aborted) this.#show(content);
  }

  clear() {
    this.#reading.abort();
    this.#show([]);
  }

  /** What was open stays open, and what had the focus keeps it. */
  #show(content) {
    const open = Array.from(this.node.querySelectorAll("details[open]"), (details) => details.id);
    const focused = this.node.contains(document.activeElement) && document.activeElement.id;
    this.node.replaceChildren(...el("div", content).childNodes);
    for (const id of open) byId(id)?.setAttribute("open", "");
    if (focused) byId(focused)?.focus({ preventScroll: true });
    this.node.ariaBusy = null;
    markCurrent();
  }
}

let cursors = []; // where each page before this one ended
let nextCursor = null;

const list = new Pane(
  byId("incidents"),
  async (signal) => {
    byId("newer").ariaDisabled = !cursors.length;
    byId("page").textContent = `Page ${cursors.length + 1}`;
    const page = await gateway.incidents(cursors.at(-1), signal);
    nextCursor = page.next_before;
    byId("older").ariaDisabled = !nextCursor;
    byId("read-at").textContent = `Read at ${new Date().toISOString().slice(11, 19)} UTC`;
    if (!page.incidents.length) return el("li.empty.muted", cursors.length ? "No older incidents." : "No incidents yet.");
    return page.incidents.map(row);
  },
  (error) => el("li", notice("failed", "Cannot list incidents", `${sentence(error.message)}.`)),
);

const detail = new Pane(
  byId("detail"),
  async (signal) => {
    const { incident, run } = here();
    if (!incident) return message("Choose an incident", "Its timeline, actions and evidence appear here.");
    const [whole, exported] = await Promise.all([
      gateway.incident(incident, signal),
      run && gateway.run(incident, run, signal),
    ]);
    return run ? runView(whole, exported) : incidentView(whole);
  },
  (error) =>
    error.status === 422
      ? message("That is not an ID", "An ID has up to 128 letters, digits and any of . _ : -")
      : message(error.status === 404 ? "Not found" : "Cannot read the incident", `${sentence(error.message)}.`),
);

const rows = () => [...list.node.querySelectorAll("a")];
const refresh = () => Promise.all([list.read(), detail.read()]);

/** The list is one stop for Tab, and the arrow keys move within it. */
function markCurrent() {
  const { incident } = here();
  const current = byId(`row-${incident}`);
  for (const each of rows()) {
    each.ariaCurrent = each === current ? "page" : null;
    each.tabIndex = each === (current ?? list.node.querySelector("a")) ? 0 : -1;
  }
  byId("panes").classList.toggle("chosen", Boolean(incident));
  document.title = `${incident ? `${incident} · ` : ""}CyberGuard console`;
}

function setLocked(locked) {
  byId("unlock").hidden = !locked;
  byId("panes").hidden = byId("tools").hidden = locked;
}

function lock(reason) {
  gateway.useToken(null);
  list.clear();
  detail.clear();
  setLocked(true);
  byId("refused").textContent = reason;
  byId("token").focus();
}

async function turnTo(pageCursors) {
  cursors = pageCursors;
  nextCursor = null;
  await list.read();
  list.node.scrollTop = 0;
}

byId("unlock").onsubmit = async (event) => {
  event.preventDefault();
  gateway.useToken(byId("token").value.trim());
  byId("token").value = "";
  setLocked(false);
  await refresh();
};

byId("find").onsubmit = (event) => {
  event.preventDefault();
  location.assign(link(byId("wanted").value.trim()));
};

byId("refresh").onclick = refresh;
byId("lock").onclick = () => lock("");
byId("newer").onclick = () => cursors.length && turnTo(cursors.slice(0, -1));
byId("older").onclick = () => nextCursor && turnTo([...cursors, nextCursor]);

list.node.onkeydown = (event) => {
  const all = rows();
  const at = all.indexOf(document.activeElement);
  const next = all[{ ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: all.length - 1 }[event.key]];
  if (next) {
    event.preventDefault();
    next.focus();
  }
};

addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.ctrlKey && !event.metaKey && !event.target.matches("input")) {
    event.preventDefault();
    byId("wanted").select();
  }
});

addEventListener("hashchange", async () => {
  if (byId("panes").hidden) return;
  await detail.read();
  detail.node.scrollTop = 0;
  // On a narrow screen the pane that had the focus has just been hidden.
  if (document.activeElement === document.body || !document.activeElement.offsetParent) {
    (here().incident ? detail.node : rows()[0])?.focus();
  }
});
