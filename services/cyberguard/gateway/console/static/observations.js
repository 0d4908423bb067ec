// What a piece of evidence saw. Verdicts are the gateway's: nothing here compares a number.

import { clock, code, el, expression, facts, label, table, tone } from "./elements.js";

export function observed({ source, verdict, reason }) {
  if (source.probes) return probeTable(source.probes);
  if (source.evaluations) return recovery(source, verdict);
  return source.signal && reading(source.signal, source.result ? [source.result] : [], reason);
}

const number = ({ value }) => value ?? "not finite";
const scraped = ({ at }) => clock(new Date(at * 1000).toISOString());

/** The policy's query, with its values beside the threshold. */
function reading(signal, samples, word) {
  const threshold = signal.at_least === null ? `at most ${signal.at_most}` : `at least ${signal.at_least}`;
  return el(
    "div.reading",
    el(
      "p",
      samples.length ? el(`b.${tone(word)}`, samples.map(number).join(" · ")) : el("b.calm", "Not evaluated"),
      el("span.muted", `Healthy is ${threshold}`),
    ),
    expression(signal.query),
  );
}

function recovery({ signal, evaluations, series, rollout: first, rollout_after: last }, verdict) {
  const rollout = last ?? first;
  const pods = series.map(({ pod, samples }) => {
    const newest = samples.slice(-signal.samples);
    return [code(pod), newest.map(number).join(" · "), samples.length, scraped(samples[0]), scraped(samples.at(-1))];
  });
  return [
    reading(signal, evaluations, verdict),
    rollout && facts([
      ["Rollout", `${label(rollout.progress)}, ${rollout.pods.length} of ${rollout.replicas} Pods, generation ${rollout.generation}`],
      ["Template", code(rollout.template_sha256)],
    ]),
    pods.length > 0 && table(["Pod", "Newest values", "Samples", "First", "Last"], pods),
  ];
}

/** A window of probes is mostly repeats, so each account's like results share a row. */
function probeTable(probes) {
  const result = (probe) => probe.error ?? `${probe.status} ${probe.answer.decision}`;
  const alike = Map.groupBy(probes, (probe) => `${probe.account} ${result(probe)}`);
  const rows = Array.from(alike.values(), (all) => [
    code(all[0].account), result(all[0]), all.length, clock(all[0].at), clock(all.at(-1).at),
  ]);
  return table(["Account", "Result", "Probes", "First", "Last"], rows);
}
