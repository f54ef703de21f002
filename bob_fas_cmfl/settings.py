"""Bob's own settings, which ``bob config set`` writes."""

from pathlib import Path

from clapper.rc import UserDefaults


def configured_folder(key: str) -> Path | None:
    """Return the folder that ``bob config set KEY`` gave, if any."""
    value = UserDefaults("bobrc.toml").get(key)
    return Path(value).expanduser().absolute() if value else None
