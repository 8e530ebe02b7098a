"""Telling a log from a problem, and refusing the settings that do not apply to it."""

import sys
from typing import Any

from tabrl.errors import SettingError


def is_log(source: Any) -> bool:
    """Asked without importing Polars: if logs were never imported, this is not one."""
    module = sys.modules.get("tabrl.logs.log")
    return module is not None and isinstance(source, module.Log)


def refuse(case: str, **settings: Any) -> None:
    for name, value in settings.items():
        if value is not None:
            raise SettingError(f"{name} does not apply to {case}.")
