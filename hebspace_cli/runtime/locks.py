"""The lock around loading a model or a kernel."""

import os
import threading

# A fork waits for its holder, so that a child never starts with the loading half done.
loading = threading.RLock()


def _renew() -> None:
    loading._at_fork_reinit()  # type: ignore[attr-defined]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=loading.acquire, after_in_parent=loading.release, after_in_child=_renew
    )
