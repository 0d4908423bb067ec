"""The release proof: playbooks run on one clean commit, and a report that is safe to publish."""
