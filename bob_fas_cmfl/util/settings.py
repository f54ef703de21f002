"""Bob's own settings, which ``bob config set`` writes."""

from pathlib import Path
from typing import Any

from clapper.rc import UserDefaults


def setting(key: str) -> Any:
    """Return what ``bob config set KEY`` gave, if anything."""
    return UserDefaults("bobrc.toml").get(key)


def configured_folder(key: str) -> Path | None:
    """Return the folder that a setting names, if any."""
    value = setting(key)
    return Path(value).expanduser().absolute() if value else None
