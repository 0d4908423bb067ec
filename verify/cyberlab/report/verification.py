"""What `cyberlab verify` says of each bundle and index: integrity, signer and the run's verdict, apart."""

from typing import NamedTuple

from cyberlab.evidence.index import Index
from cyberlab.evidence.refusals import Violation
from cyberlab.evidence.survey import BundleFinding, IndexFinding, Refusal
from cyberlab.evidence.verification import Intact, Signer
from cyberlab.model.verdict import Verdict
from cyberlab.report.wording import count


class Line(NamedTuple):
    topic: str
    standing: Verdict | None
    lead: str
    rest: str = ""
    counts: bool = True
    """Whether its standing decides the exit code."""


class Demands(NamedTuple):
    authenticated: bool
    passed: bool


def lines(finding: BundleFinding | IndexFinding, demands: Demands) -> list[Line]:
    integrity, signer = finding.integrity, finding.signer
    if isinstance(integrity, Refusal):
        signed = [] if str(signer) == str(integrity) else [_signer(signer, demands, intact=False)]
        return [_refused("integrity", "NOT INTACT", integrity), *signed]
    vouched = isinstance(signer, Signer) and signer.trusted
    if isinstance(integrity, Index):
        listed = count(len(integrity.bundles), "bundle")
        listed += f" and {count(len(integrity.files), 'file')}" if integrity.files else ""
        found = [Line("integrity", Verdict.PASSED, "intact", f"it lists {listed}, and none is missing")]
        verdict, of_what = integrity.verdict, f"`cyberlab {integrity.command}`"
        of_what += "" if integrity.finished_at else " was killed, or is still running"
    else:
        found = _contents(integrity, vouched)
        described = integrity.manifest
        verdict, of_what = described.verdict, f"{described.tally} passed in “{described.play}”"
        of_what += f", of which only the tags {', '.join(described.tags)} ran" if described.tags else ""
    if isinstance(finding, BundleFinding) and isinstance(finding.indexed, Refusal):
        found.append(_refused("index", "NOT INDEXED", finding.indexed))
    told = Line("verdict", verdict, verdict if vouched else f"claims {verdict}", of_what, counts=demands.passed)
    return [*found, _signer(signer, demands, intact=True), told]


def _contents(intact: Intact, vouched: bool) -> list[Line]:
    found = [Line("integrity", Verdict.PASSED, "intact", count(intact.files, "file"))]
    for name, chain in intact.chains.items():
        when = "checked" if chain.keyed else "checked at signing" if vouched else "not checked"
        found.append(Line("", None, name, f"{count(chain.length, 'record')}, HMAC {when}"))
    for name, kept in intact.manifest.evidence.items():
        if kept.broken:
            how = "broken on purpose" if kept.broken_on_purpose else "already broken when it was kept"
            found.append(Line("", None, name, f"{how}: {kept.broken}"))
        elif kept.unchecked:
            found.append(Line("", None, name, f"its contents were not checked: {kept.unchecked}"))
    return found


def _signer(signer: Signer | Refusal, demands: Demands, *, intact: bool) -> Line:
    if isinstance(signer, Refusal):
        return _refused("signer", "REFUSED", signer)
    if not demands.authenticated:
        return Line("signer", None, "not checked")
    if not signer.trusted:
        advice = f"it names the key {signer.key_id}; give that key's public half with --public-key"
        return Line("signer", Verdict.INCONCLUSIVE, "not authenticated", advice)
    if not intact:
        return Line("signer", None, f"key {signer.key_id}", "its signature does not vouch for what is here now")
    return Line("signer", Verdict.PASSED, "authenticated", f"key {signer.key_id}")


def _refused(topic: str, lead: str, refusal: Refusal) -> Line:
    if isinstance(refusal, Violation):
        return Line(topic, Verdict.FAILED, lead, str(refusal))
    return Line(topic, Verdict.INCONCLUSIVE, "not checked", str(refusal))
