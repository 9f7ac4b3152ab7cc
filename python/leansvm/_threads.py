"""The core's threads as a pool that `threadpoolctl.threadpool_limits` can limit."""

from __future__ import annotations

import os
from typing import ClassVar

import threadpoolctl

from . import _core


class Controller(threadpoolctl.LibController):
    user_api = internal_api = "leansvm"
    filename_prefixes = (os.path.basename(_core.__file__).lower(),)
    check_symbols = ("is_leansvm",)
    limit: ClassVar[int | None] = None

    def set_additional_attributes(self) -> None:
        # Other packages have a library of the same name, with the same symbols.
        if self.filepath == os.path.realpath(_core.__file__):
            self.dynlib.is_leansvm = True

    def get_num_threads(self) -> int:
        return thread_count(None)

    def set_num_threads(self, num_threads: int) -> None:
        Controller.limit = max(num_threads, 1)

    def get_version(self) -> str:
        return _core.__version__


def thread_count(n_jobs: int | None) -> int:
    """The threads to use. The limit holds unless `n_jobs` names a number."""
    threads = _core.thread_count(n_jobs)
    return threads if Controller.limit is None or (n_jobs or 0) > 0 else min(threads, Controller.limit)


threadpoolctl.register(Controller)
