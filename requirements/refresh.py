"""Writes this Python's list of versions: the latest that fit pyproject.toml."""

import json
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent

with tempfile.TemporaryDirectory() as folder:
    venv.create(folder, with_pip=True)
    pip = [f"{folder}/bin/pip", "install", "--quiet"]
    subprocess.run([*pip, "--upgrade", "pip"], check=True)
    plan = ["--dry-run", "--ignore-installed", "--report", "-", f"{HERE.parent}[dev]"]
    report = json.loads(subprocess.check_output([*pip, *plan]))

lines = ["# Written by `make requirements`, on Linux for x86-64."]
for package in sorted(
    report["install"], key=lambda own: own["metadata"]["name"].lower()
):
    name, version = package["metadata"]["name"], package["metadata"]["version"]
    is_for_cuda = name.lower().startswith(("nvidia", "cuda", "triton"))
    if not package["is_direct"]:
        lines.append(f"{name}=={version}" + '; sys_platform == "linux"' * is_for_cuda)
name = f"python{sys.version_info.major}.{sys.version_info.minor}.txt"
(HERE / name).write_text("\n".join(lines) + "\n")
