"""What a run does not prove. Some of that holds for every run, and some follows from its mode labels."""

from collections.abc import Iterator, Mapping
from typing import Any

from cyberlab.evidence.manifest import Manifest

ALWAYS = (
    "This is a lab. It says nothing of production's data, scale or configuration.",
    "A signature shows who kept this evidence and that it is unchanged. It is no defence against whoever holds "
    "the keys.",
)

_BY_LABEL = {
    ("execution_mode", "simulation"): "Actions were simulated: nothing was changed.",
    ("approval_mode", "automated_lab_harness"): "No person approved anything: the lab's harness did.",
    ("model_mode", "deterministic"): "No language model took part.",
    ("model_mode_source", "caller_reported"): "Which model proposed an action is the caller's own word.",
    ("audit_assurance", "executor_validated_snapshot"): "The gateway saw the ledger only as the executor "
    "reported it at one moment.",
    ("agentteams_task", "False"): "The run was not an AgentTeams task.",
    ("agentteams_task", "not_attested"): "Nothing attests that the run was an AgentTeams task.",
    ("worker_skill_binding", "not_attested"): "Nothing attests which worker or skill made a call.",
}


def of_run(manifest: Manifest, source_tree: Mapping[str, Any], faults: int) -> Iterator[str]:
    if faults:
        yield "Only the faults shown here were tried, each at one point. `cyberlab explore` tries the others."
    else:
        yield "No fault fired on any link, so the run says nothing of lost, late or repeated messages."
    for name, value in manifest.labels.items():
        if caveat := _BY_LABEL.get((name, str(value))):
            yield caveat
    if manifest.ran_on.get("connection") == "local":
        yield "The services ran as plain processes beside the runner; this run made no container for them."
    if source_tree["git_dirty"]:
        yield "The source had uncommitted changes, so its commit alone does not say what ran."
    elif source_tree["origin"] != "git":
        yield "The source was not a git checkout. Its files are hashed, but no commit was checked."
    yield from ALWAYS
