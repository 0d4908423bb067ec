"""The chained log in which the executor, the gateway and the bridge each keep their records."""

from cyberguard.store.catalog import Filing, Subject
from cyberguard.store.log import ChainedLog, FolderInUse, LogInvalid, Stored

__all__ = ["ChainedLog", "Filing", "FolderInUse", "LogInvalid", "Stored", "Subject"]
