"""Locks of objects that keep state between calls.

Signal handlers run in the middle of a call, on the thread that holds its object's lock. One that
used that object would wait for itself, or see it half changed.
"""

from gpukit._core import refuse_reentry, with_lock

__all__ = ["refuse_reentry", "with_lock"]
