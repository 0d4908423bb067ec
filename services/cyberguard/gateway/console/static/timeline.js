// The ledger's events and the gateway's evidence, in the order of their times.

import { badge, clock, code, data, disclosure, el, label, moment, sentence, tone } from "./elements.js";
import { evidenceTitle } from "./records.js";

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

function ofEvidence(evidence) {
  return {
    id: `observed-${evidence.tool_call_id}`,
    at: evidence.collected_at,
    word: evidence.verdict,
    title: evidenceTitle(evidence),
    aside: [evidence.verdict && badge(evidence.verdict), " ", evidence.execution !== "real" && badge(evidence.execution)],
    text: evidence.detail,
    run: evidence.run_id,
    whole: evidence,
  };
}

export function timeline({ events, evidence, actions, runs }) {
  const proposals = new Map(actions.map((action) => [action.action_id, action.proposal]));
  const entries = [...events.map((event) => ofEvent(event, proposals)), ...evidence.map(ofEvidence)];
  entries.sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
  if (!entries.length) return el("p.muted", "There are no records to show.");

  let day;
  const items = entries.map((entry) => {
    const date = moment(entry.at, 0, 10);
    const startsDay = day !== (day = date.textContent);
    const run = (runs.length > 1 || (runs.length > 0 && !entry.run)) && el("span.run", entry.run ?? "no run");
    const summary = [
      clock(entry.at),
      el(`span.dot.${tone(entry.word)}`),
      el("span.what", el("b", entry.title), " ", el("span.muted", entry.aside), run,
        entry.text && el("span.prose.muted", sentence(entry.text))),
    ];
    return el("li", startsDay && el("div.day", date, " UTC"), disclosure(entry.id, summary, () => data(entry.whole)));
  });
  return el("ol.timeline", items);
}
