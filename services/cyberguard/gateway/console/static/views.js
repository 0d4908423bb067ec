// The pages: a row of the list, a whole incident, and one of its runs.

import { badge, brief, code, disclosure, el, facts, label, newest, notice, panel, sentence, utc, words } from "./elements.js";
import { link } from "./place.js";
import { actionCard, alertCard, conclusionCard, evidenceCard, INSPECTION, nextStep, decidesVerification } from "./records.js";
import { timeline } from "./timeline.js";

const CARDS = 100;
const DECIDING = ["approval", "remediation", "recovery_check", "completed"];
const stagesOf = (alert) => [...(alert ? ["alert_received", "investigation", "proposal"] : ["investigation"]), ...DECIDING];

export function row(incident) {
  const { incident_id: id, title, stage, simulated } = incident;
  return el(
    "li",
    el(
      "a.row",
      { href: link(id), id: `row-${id}`, tabIndex: -1 },
      el("b", id),
      badge(stage, label(stage) + (simulated ? " (simulated)" : "")),
      el("span.muted.small", title),
      el("span.muted.small", brief(incident.updated_at)),
    ),
  );
}

const back = () => el("a.back", { href: "#" }, "← Incidents");

export function message(title, ...text) {
  return [back(), el("div.empty", el("h1", title), el("p.muted", text))];
}

export function incidentView(incident) {
  const { alert, evidence } = incident;
  const isCurrent = (at) => !alert || Date.parse(at) >= Date.parse(alert.opened_at); // not from before a reopening
  const inspection = evidence.filter((each) => each.tool === INSPECTION && isCurrent(each.collected_at)).slice(-1);
  const verifications = evidence.filter((each) => decidesVerification(each, incident.actions));
  const conclusions = incident.conclusions.filter((each) => isCurrent(each.at));
  return [
    heading(incident, ""),
    damage(incident),
    panel("Workflow", workflow(incident)),
    alert && el("div.pair", panel("Alert", alertCard(alert)), panel("Diagnosis", cards(inspection, incident, "inspection"))),
    actions(incident),
    verifications.length > 0 && panel("Recovery", cards(verifications, incident, "verification")),
    conclusions.length > 0 && panel("Agent's conclusion", newestConclusions(conclusions).map(conclusionCard)),
    panel("Timeline", timeline(incident)),
  ];
}

/** The newest conclusion, and the newest accepted one if that is another. */
function newestConclusions(conclusions) {
  const finding = conclusions.findLast((each) => each.decision === "finding");
  return conclusions.filter((each) => each === finding || each === conclusions.at(-1));
}

function cards(evidence, dossier, what) {
  if (!evidence.length) return none(dossier.evidence_chain, what);
  return newest(`older-${what}`, evidence, CARDS, (shown) => shown.map((each) => evidenceCard(each, dossier.actions)));
}

export function runView(incident, exported) {
  const run = exported.json;
  const steps = new Map(incident.actions.map((action) => [action.head, action.next_step])); // an export has none
  return [
    heading(incident, run.run_id),
    damage(run),
    actions({ ...run, actions: run.actions.map((action) => ({ ...action, next_step: steps.get(action.head) })) }),
    panel("Evidence", cards(run.evidence, run, "evidence")),
    el("div.pair", panel("Mode", mode(run)), panel("Export", exportOf(exported))),
  ];
}

function heading({ incident_id: id, title, runs }, chosen) {
  const options = [...new Set(["", ...runs, chosen])].map((run) =>
    el("option", { value: run, selected: run === chosen }, run || "Whole incident"),
  );
  const onchange = ({ target }) => location.assign(link(id, target.value));
  return [
    back(),
    el(
      "header.heading",
      el("div", el("h1", title ?? id), title && el("code.muted", id)),
      options.length > 1 && el("div.chooser", el("label", { htmlFor: "run" }, "Run"), el("select", { id: "run", onchange }, options)),
    ),
  ];
}

function damage({ audit, evidence_chain: evidence }) {
  return [
    audit.status !== "valid" &&
      notice(audit.status, `The audit ledger is ${audit.status}`, `${sentence(audit.reason)}. No action's state is shown.`),
    evidence.status !== "valid" &&
      notice("invalid", "The gateway's evidence is damaged", `${sentence(evidence.reason)}. Nothing counts as verified.`),
  ];
}

function none(source, what) {
  return el("p.muted", source.status === "valid" ? `No ${what} so far.` : `Unknown: the records are ${source.status}.`);
}

function actions(dossier) {
  const shown = newest("older-actions", dossier.actions, CARDS, (some) => some.map(actionCard));
  return panel("Actions", dossier.actions.length ? shown : none(dossier.audit, "action"));
}

const SIDE_EXITS = { cleared: "The inspection found no breach", rolled_back: "An operator undid the action" };

/** The next step where it is not an action's, by the stage's reason or else the stage. */
const BEFORE_A_PROPOSAL = "An agent, or any holder of the gateway's token, calls";
const NEXT_STEPS = {
  alert_received: `${BEFORE_A_PROPOSAL} \`guardian_query_prometheus\`.`,
  investigation: `${BEFORE_A_PROPOSAL} \`guardian_inspect_metric_snapshot\` on a fresh query.`,
  proposal: `${BEFORE_A_PROPOSAL} \`guardian_propose_remediation\`.`,
  cleared: "Nothing is left to do, unless the alert fires again.",
  audit_unavailable: "Start the executor, and refresh.",
  audit_invalid: "Restore the executor's data folder. If an older copy is all there is, run `cyberguard actions reset-witness`.",
  evidence_invalid: "Restore the gateway's data folder.",
};

function incidentStep({ stage, stage_reason: reason, alert, actions }) {
  if (stage === "completed") return { advice: "Nothing is left to do." };
  const advice = NEXT_STEPS[reason] ?? (alert && NEXT_STEPS[stage]);
  if (advice) return { advice };
  return (actions.findLast((action) => action.next_step.command) ?? actions.at(-1))?.next_step;
}

/** A stage off the usual path, such as `blocked`, marks no step. */
function workflow(incident) {
  const { stage, stage_reason: reason, alert } = incident;
  const step = incidentStep(incident);
  const stages = stagesOf(alert);
  const reached = stages.indexOf(stage);
  const steps = stages.map((name, index) =>
    el(index <= reached ? "li.reached" : "li", { ariaCurrent: index === reached ? "step" : null }, el("span", label(name))),
  );
  return [
    reached >= 0 && el(stage === "completed" ? "ol.steps.good" : "ol.steps.busy", steps),
    (reached < 0 || reason) && el("p.stage", badge(stage), " ", reason ? label(reason) : SIDE_EXITS[stage]),
    step && facts([["Next step", nextStep(step)]]),
  ];
}

function mode(run) {
  const executions = new Set(run.actions.map((action) => action.proposal.binding.execution));
  const { length, validated_at: validated } = run.audit;
  return facts([
    ["Execution", [...executions].map(label).join(", ")],
    ["Model", run.model_modes.length > 0 && [run.model_modes.join(", "), el("span.muted", ` (${words(run.model_mode_source)})`)]],
    ["Audit", label(run.audit_assurance)],
    ["Ledger", validated && [`${length.toLocaleString("en")} records, valid at `, utc(validated)]],
    ["Caller's identity", label(run.worker_skill_binding)],
  ]);
}

function exportOf({ bytes, text, json, intact }) {
  const download = () => {
    const href = URL.createObjectURL(new Blob([bytes], { type: "application/json" }));
    el("a", { href, download: `${json.incident_id}-${json.run_id}.json` }).click();
    URL.revokeObjectURL(href);
  };
  const check = new Map([
    [true, badge("valid", "Matches the bytes")],
    [false, badge("invalid", "Does not match the bytes")],
    [null, badge("pending", "Not checked by this browser")],
  ]);
  const preview = () => el("textarea", { id: "bytes", ariaLabel: "The export", readOnly: true, rows: 14, value: text });
  return [
    facts([["SHA-256", code(json.export_sha256)], ["Digest", check.get(intact)]]),
    el("p.download", el("button.primary", { id: "download", onclick: download }, "Download"),
      el("span.muted.small", `${bytes.byteLength.toLocaleString("en")} bytes of JSON`)),
    disclosure("preview", "Preview", preview),
  ];
}
