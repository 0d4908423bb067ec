// How one action, one piece of evidence and one alert look.

import { badge, clock, code, data, disclosure, el, facts, label, sentence, table, utc, words } from "./elements.js";

const NEXT_COMMAND = {
  pending_approval: "approve",
  execution_unknown: "reconcile",
  rollback_unknown: "reconcile",
  abandoned: "reconcile",
};

export function actionCard(action) {
  const { proposal, approval, verification, action_id: id } = action;
  const judged = verification.status !== "not_applicable";
  const next = NEXT_COMMAND[action.status];
  return el(
    "article.card",
    el(
      "header",
      el("h3", label(proposal.action), " ", code(proposal.target)),
      proposal.binding.execution !== "real" && badge(proposal.binding.execution),
      badge(action.status),
      judged && badge(verification.status, verification.status === "pending" ? "Not yet verified" : undefined),
    ),
    el("p.prose", proposal.reason),
    facts([
      ["Action", code(id)],
      ["Run", code(proposal.run_id) || "None"],
      ["Approved by", approval?.approver],
      ["Approval expires", action.status === "approved" && utc(approval.expires_at)],
      ["Executor says", action.reason],
      ["Verification", verification.reason && standing(verification)],
      ["Next step", next && code(`cyberguard actions ${next} ${id}`)],
    ]),
    disclosure(`proposal-${id}`, "The whole proposal", () => data({ ...proposal, sha256: action.proposal_sha256 })),
  );
}

function standing({ reason, verification_scope: scope, observed_at: at }) {
  return [label(reason), at && [" at ", utc(at)], scope && el("span.muted", ` (${words(scope)})`)];
}

export const evidenceTitle = (evidence) =>
  evidence.verdict ? "Verification" : label(evidence.tool.split("/").pop());

export function evidenceCard(evidence) {
  const probes = evidence.source.probes;
  return el(
    "article.card",
    el(
      "header",
      el("h3", evidenceTitle(evidence), " ", code(evidence.scenario_id)),
      evidence.execution !== "real" && badge(evidence.execution),
      evidence.verdict && badge(evidence.verdict),
    ),
    evidence.detail && el("p.prose", sentence(evidence.detail)),
    facts([
      ["Observed", utc(evidence.collected_at)],
      ["Action", code(evidence.action_id)],
      ["Scope", evidence.verification_scope && label(evidence.verification_scope)],
      ["Caller claimed", code(evidence.reported_verdict)],
    ]),
    probes && probeTable(probes),
    disclosure(`evidence-${evidence.tool_call_id}`, "The whole record", () => data(evidence)),
  );
}

/** A window of probes is mostly repeats, so each account's like results share a row. */
function probeTable(probes) {
  const result = (probe) => probe.error ?? `${probe.status} ${probe.answer.decision}`;
  const alike = new Map();
  for (const probe of probes) {
    const key = `${probe.account} ${result(probe)}`;
    alike.set(key, [...(alike.get(key) ?? []), probe]);
  }
  const rows = Array.from(alike.values(), (all) => [
    code(all[0].account), result(all[0]), all.length, clock(all[0].at), clock(all.at(-1).at),
  ]);
  return table(["Account", "Result", "Probes", "First", "Last"], rows);
}

export function alertCard(alert) {
  return el(
    "article.card",
    el("header", el("h3", code(alert.target)), badge(alert.state)),
    facts([["Started", utc(alert.starts_at)], ["Ended", utc(alert.ends_at)], ["Received", utc(alert.received_at)]]),
    data({ labels: alert.labels, annotations: alert.annotations }),
    el("p.muted.small", "An alert is not evidence, and resolved does not mean recovered."),
  );
}
