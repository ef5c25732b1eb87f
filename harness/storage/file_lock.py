"""A lock on a file that every account on the machine can take in turn. It ends with the process that holds it."""

import contextlib
import os
import sys
from pathlib import Path

if sys.platform == "win32":
    import filelock

    class FileLock:
        def __init__(self, path: Path) -> None:
            self.path = path
            self._lock = filelock.FileLock(path, thread_local=False)

        def try_acquire(self) -> bool:
            with contextlib.suppress(filelock.Timeout):
                self._lock.acquire(blocking=False)
            return self._lock.is_locked

        def release(self) -> None:
            self._lock.release(force=True)

else:
    import fcntl

    class FileLock:
        """The filelock package refuses a file that another account owns, and taking turns needs exactly that."""

        def __init__(self, path: Path) -> None:
            self.path = path
            self._descriptor: int | None = None

        def try_acquire(self) -> bool:
            if self._descriptor is not None:
                return True
            descriptor = self._open()
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._descriptor = descriptor
            except BlockingIOError:
                return False
            finally:
                if self._descriptor is None:
                    os.close(descriptor)
            return True

        def _open(self) -> int:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError):
                descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_EXCL)
                os.fchmod(descriptor, 0o666)
                return descriptor
            # Without O_CREAT, with which Linux refuses another account's file in /tmp, even to root. Anyone can
            # put a link or a pipe there. NFS locks only what is open for writing.
            access = os.O_RDWR if os.access(self.path, os.W_OK) else os.O_RDONLY
            return os.open(self.path, access | os.O_NOFOLLOW | os.O_NONBLOCK)

        def release(self) -> None:
            if self._descriptor is not None:
                os.close(self._descriptor)
            self._descriptor = None
