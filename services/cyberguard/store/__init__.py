"""The chained log in which the executor, the gateway and the bridge each keep their records."""

from cyberguard.store.catalog import IndexEntry, Subject
from cyberguard.store.log import ChainedLog, FolderInUse, LogInvalid, Stored
from cyberguard.store.table import SYNC_FULLY, sync_inherited

__all__ = [
    "SYNC_FULLY",
    "ChainedLog",
    "FolderInUse",
    "IndexEntry",
    "LogInvalid",
    "Stored",
    "Subject",
    "sync_inherited",
]
