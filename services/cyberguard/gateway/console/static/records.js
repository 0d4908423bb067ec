// How one action, piece of evidence, alert or conclusion looks.

import { badge, clock, code, data, disclosure, el, expression, facts, label, sentence, utc, words } from "./elements.js";
import { observed } from "./observations.js";

export function actionCard(action) {
  const { proposal, approval, verification, action_id: id } = action;
  const judged = verification.status !== "not_applicable";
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
    proposal.binding.request.changes && difference(proposal.binding.request),
    facts([
      ["Caveats", proposal.binding.request.caveats?.map((text) => el("p", text))],
      ["Action", code(id)],
      ["Run", code(proposal.run_id) || "None"],
      ["Approved by", approval?.approver],
      ["Approval expires", action.status === "approved" && utc(approval.expires_at)],
      ["Executor says", action.reason],
      ["Verification", verification.reason && standing(verification)],
      ["Next step", action.next_step && nextStep(action.next_step)],
    ]),
    disclosure(`proposal-${id}`, "The whole proposal", () => data({ ...proposal, sha256: action.proposal_sha256 })),
  );
}

/** In the advice, a command's name is between backticks. */
export function nextStep({ advice, command }) {
  return [advice.split("`").map((part, index) => (index % 2 ? code(part) : part)), command && el("div", code(command))];
}

/** Values are JSON, so that 1 and "1" differ. A side that is absent has no line. */
function difference({ changes, to_revision: revision }) {
  const side = (selector, value) => value !== null && el(selector, JSON.stringify(value, null, 2));
  return el(
    "figure.difference",
    el("figcaption", `The Pod template goes back to revision ${revision}`),
    changes.map(({ path, before, after }) => [expression(path), side("del.bad", before), side("ins.good", after)]),
  );
}

function standing({ reason, verification_scope: scope, observed_at: at }) {
  return [label(reason), at && [" at ", utc(at)], scope && el("span.muted", ` (${words(scope)})`)];
}

export const INSPECTION = "guardian/inspect_metric_snapshot";
const TITLES = {
  "guardian/query_prometheus": "Prometheus query",
  [INSPECTION]: "Inspection",
  "guardian/propose_remediation": "Proposal",
  "guardian/rollback_deployment": "Rollback",
};

export const evidenceTitle = ({ verdict, tool }) => (verdict ? "Verification" : (TITLES[tool] ?? tool));

const decidingEvidence = new WeakMap(); // by list of actions, so that a large incident is searched only once

/** Whether this evidence decides the verification of one of the actions. */
export function decidesVerification(evidence, actions) {
  if (!decidingEvidence.has(actions)) {
    decidingEvidence.set(actions, new Set(actions.map((action) => action.verification.tool_call_id)));
  }
  return decidingEvidence.get(actions).has(evidence.tool_call_id);
}

/** A verdict no longer counts after a newer one, or after a rollback. */
export function evidenceBadges(evidence, actions) {
  const { execution, verdict, tool, reason } = evidence;
  const finding = verdict ?? (tool === INSPECTION && reason);
  return [
    verdict && evidence.action_id && !decidesVerification(evidence, actions) && badge("history", "Does not count now"),
    execution !== "real" && badge(execution),
    finding && badge(finding),
  ];
}

/** A header whose title is followed by when it happened. */
const dated = (title, at, badges) => el("header", el("h3", title, " ", el("span.muted.small", utc(at))), badges);

export function evidenceCard(evidence, actions) {
  const isAllInReading = evidence.source.signal && evidence.source.result;
  return el(
    "article.card",
    dated(evidenceTitle(evidence), evidence.collected_at, evidenceBadges(evidence, actions)),
    evidence.detail && !isAllInReading && el("p.prose", sentence(evidence.detail)),
    observed(evidence),
    evidence.verdict && facts([
      ["Action", code(evidence.action_id)],
      ["Scope", evidence.verification_scope && label(evidence.verification_scope)],
      ["Caller claimed", code(evidence.reported_verdict)],
    ]),
    disclosure(`evidence-${evidence.tool_call_id}`, "The whole record", () => data(evidence)),
  );
}

export function alertCard(alert) {
  const { alertname, ...labels } = alert.labels;
  const { summary, ...annotations } = alert.annotations;
  return el(
    "article.card",
    el("header", el("h3", alertname), badge(alert.state)),
    summary && el("p.prose", summary),
    el("ul.labels", Object.entries(labels).map(([name, value]) => el("li", el("span.muted", name, "="), value))),
    facts([["Started", utc(alert.starts_at)], ["Ended", utc(alert.ends_at)], ...Object.entries(annotations)]),
    el("p.muted.small", "An alert is not evidence, and resolved does not mean recovered."),
  );
}

/** Only a finding is stated as fact. */
export const conclusionTitle = ({ decision, outcome }) =>
  decision === "finding" ? label(outcome) : `Claimed: ${words(outcome)}`;

export function conclusionCard(conclusion) {
  return el(
    "article.card",
    dated(conclusionTitle(conclusion), conclusion.at, badge(conclusion.decision)),
    el("blockquote.prose", conclusion.summary),
    facts([
      ["Rests on", conclusion.rests_on.length > 0 && conclusion.rests_on.map((id) => el("div", code(id)))],
      ["Lacks", conclusion.missing.map(words).join(", ")],
    ]),
  );
}
