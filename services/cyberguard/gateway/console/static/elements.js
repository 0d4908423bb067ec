// Building blocks. Strings only ever become text nodes; the page's policy forbids parsing any as markup.

const TONES = {
  good: "completed verified executed valid no_breach finding",
  wait: `approval pending_approval pending inconclusive execution_unknown rollback_unknown simulated
         caller_reported unavailable sent_back unknown`,
  busy: "remediation recovery_check approved execution_dispatched rollback_dispatched",
  bad: `blocked failed denied execution_rejected rollback_rejected abandoned invalid firing breach
        unsupported`,
};
const toneByWord = new Map(
  Object.entries(TONES).flatMap(([tone, listed]) => listed.split(/\s+/).map((word) => [word, tone])),
);

/** Characters that reorder the text around them are spelled out. */
function plain(child) {
  if (child instanceof Node) return child;
  return String(child).replace(/\p{Bidi_Control}/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** `el("a.row", {href}, ...children)`. Properties are optional; null, false and "" are left out. */
export function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  if (rest[0]?.constructor === Object) Object.assign(node, rest.shift());
  for (const child of rest.flat(Infinity)) if (child || child === 0) node.append(plain(child));
  return node;
}

export const tone = (word) => toneByWord.get(word) ?? "calm";
export const words = (name) => String(name).replaceAll("_", " ");
/** For the services' own phrases. A name at the start, such as shop/payments, keeps its case. */
export const sentence = (text) => text.replace(/^[a-z](?=[a-z']*(\s|$))/, (first) => first.toUpperCase());
export const label = (name) => sentence(words(name));
export const code = (text) => text && el("code", text);
/** A query or a path, which wraps after its punctuation rather than within a name. */
export const expression = (text) => el("code", text.split(/(?<=[,.{[])/).map((part) => [part, el("wbr")]));
export const badge = (word, text = label(word)) => el(`span.badge.${tone(word)}`, text);

/** In UTC, as the ledger has it. */
export function moment(iso, from = 0, to = 19) {
  if (!iso) return null;
  return el("time", { dateTime: iso, title: iso }, new Date(iso).toISOString().replace("T", " ").slice(from, to));
}

const BRIEF = new Intl.DateTimeFormat("en-GB", {
  day: "numeric", month: "short", hour: "2-digit", minute: "2-digit", timeZone: "UTC",
});
export const brief = (iso) => iso && el("time", { dateTime: iso, title: iso }, BRIEF.format(new Date(iso)));
export const clock = (iso) => moment(iso, 11, 23);
export const utc = (iso) => iso && [moment(iso), "\u00a0UTC"];

export function panel(title, ...children) {
  return el("section.panel", { ariaLabel: title }, el("h2", title), children);
}

export function notice(word, title, ...children) {
  return el(`div.notice.${tone(word)}`, { role: "alert" }, el("strong", title), el("p", children));
}

/** Names and their values. Those without a value are left out. */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value);
  return el("dl.facts", given.map(([name, value]) => [el("dt", name), el("dd", value)]));
}

export function table(heads, rows) {
  const head = el("thead", el("tr", heads.map((name) => el("th", { scope: "col" }, name))));
  const body = el("tbody", rows.map((cells) => el("tr", cells.map((cell) => el("td", cell)))));
  return el("div.scroll", { tabIndex: 0 }, el("table", head, body));
}

/** Any JSON value, so that a new backend or verifier needs no code here. */
export function data(value) {
  if (value === null || typeof value !== "object") return scalar(value);
  const entries = Object.entries(value);
  if (!entries.length) return el("span.muted", "none");
  if (Array.isArray(value) && value.every((item) => typeof item === "string")) return scalar(value.join("\n"));
  return facts(entries.map(([name, item]) => [name, data(item)]));
}

function scalar(value) {
  const text = String(value);
  return el(text.includes("\n") ? "pre" : "code", text);
}

/** The newest items, after a disclosure that holds the older ones. A huge incident would freeze the page. */
export function newest(id, items, limit, build) {
  const older = items.slice(0, -limit);
  const rest = () => el("div", newest(`${id}-older`, older, limit, build));
  return [older.length > 0 && disclosure(id, `${older.length.toLocaleString("en")} older`, rest), build(items.slice(-limit))];
}

/** A disclosure's content is built when it is first opened. */
export function disclosure(id, summary, content) {
  const node = el("details", { id }, el("summary", summary));
  node.addEventListener("toggle", () => node.append(content()), { once: true });
  return node;
}
