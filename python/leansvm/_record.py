"""The pickles of release 0.1.0 call `leansvm._record.Record` to rebuild a fitted model."""

from __future__ import annotations

import json
from typing import Any

from . import _core


def Record(header: dict[str, Any], arrays: dict[str, Any]) -> _core.Model:
    return _core.Model.from_format_1(json.dumps(header), arrays)
