// The alert, the ledger's events, the gateway's evidence and the conclusions, in the order of their times.

import { badge, clock, code, data, disclosure, el, label, moment, newest, sentence, tone } from "./elements.js";
import { conclusionTitle, evidenceBadges, evidenceTitle } from "./records.js";

function ofEvent({ sequence, mac, record }, proposals) {
  const proposal = proposals.get(record.action_id);
  return {
    id: `event-${sequence}`,
    at: record.at,
    word: record.event,
    title: label(record.event),
    aside: [code(proposal?.target), record.approver && ` by ${record.approver}`],
    text: record.finding ?? record.reason ?? record.proposal?.reason,
    run: record.run_id,
    whole: { sequence, mac, ...record },
  };
}

function ofEvidence(evidence, actions) {
  return {
    id: `observed-${evidence.tool_call_id}`,
    at: evidence.collected_at,
    word: evidence.verdict ?? evidence.reason,
    title: evidenceTitle(evidence),
    aside: evidenceBadges(evidence, actions),
    text: evidence.detail && sentence(evidence.detail),
    run: evidence.run_id,
    whole: evidence,
  };
}

/** The gateway keeps an alert as it was last heard, so a later update gets an entry of its own. */
function ofAlert(alert) {
  const entry = (id, at, word, title) => ({ id, at, word, title, aside: code(alert.target), whole: alert });
  const isLater = Date.parse(alert.received_at) > Date.parse(alert.opened_at);
  return [
    entry("alert-opened", alert.opened_at, "firing", "Opened by an alert"),
    ...(isLater ? [entry("alert-heard", alert.received_at, alert.state, `Alert ${alert.state}`)] : []),
  ];
}

function ofConclusion(conclusion, index) {
  return {
    id: `conclusion-${index}`,
    at: conclusion.at,
    word: conclusion.decision,
    title: conclusionTitle(conclusion),
    aside: badge(conclusion.decision),
    text: conclusion.summary,
    whole: conclusion,
  };
}

export function timeline({ alert, events, evidence, conclusions, actions, runs }) {
  const proposals = new Map(actions.map((action) => [action.action_id, action.proposal]));
  const entries = [
    ...(alert ? ofAlert(alert) : []),
    ...events.map((event) => ofEvent(event, proposals)),
    ...evidence.map((each) => ofEvidence(each, actions)),
    ...conclusions.map(ofConclusion),
  ];
  entries.sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
  if (!entries.length) return el("p.muted", "There are no records to show.");
  return newest("older-entries", entries, 500, (shown) => entryList(shown, runs));
}

function entryList(entries, runs) {
  let day;
  const items = entries.map((entry) => {
    const date = moment(entry.at, 0, 10);
    const startsDay = day !== (day = date.textContent);
    const tellsApart = "run" in entry && runs.length > (entry.run ? 1 : 0);
    const run = tellsApart && el("span.run", entry.run ?? "no run");
    const summary = [
      clock(entry.at),
      el(`span.dot.${tone(entry.word)}`),
      el("span.what", el("b", entry.title), " ", el("span.muted", entry.aside), run,
        entry.text && el("span.prose.muted", entry.text)),
    ];
    return el("li", startsDay && el("div.day", date, " UTC"), disclosure(entry.id, summary, () => data(entry.whole)));
  });
  return el("ol.timeline", items);
}
