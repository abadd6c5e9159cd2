"""Locks that let one sweep at a time write a run. The operating system frees one when its process dies."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from thinkledger.ledger.connection import Ledger
from thinkledger.schema.spellings import content_hash


@contextmanager
def claim_runs(ledger: Ledger, identities: Iterable[str], on_wait: Callable[[], None]) -> Iterator[None]:
    """Lock these runs for the block, waiting for any that another sweep on this machine holds."""
    with ExitStack() as held:
        # Every sweep locks in the same order, so that two cannot wait for each other.
        for identity in sorted(set(identities)):
            if is_claimed(ledger, identity):
                on_wait()
            held.enter_context(_lock(ledger, identity))
        yield


def is_claimed(ledger: Ledger, identity: str) -> bool:
    try:
        with _lock(ledger, identity).acquire(blocking=False):
            return False
    except Timeout:
        return True


def _lock(ledger: Ledger, identity: str) -> BaseFileLock:
    # Not beside the ledger, which stays one file. The home folder keeps users off each other's locks.
    name = content_hash([Path.home(), ledger.path.resolve(), identity])[:24]
    return FileLock(Path(tempfile.gettempdir()) / f"thinkledger-{name}.lock")
