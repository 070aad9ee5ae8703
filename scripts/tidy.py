"""Runs clang-tidy on each given file, unless it has passed before with the very same input.

Usage: tidy.py BUILD_FOLDER FILE...

The input is clang-tidy's release and settings, the compile command, and every file that the
compiler reads. Paths count from the checkout, so a fresh clone gains from an earlier one.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TIDY = Path(sys.executable).with_name("clang-tidy")
PASSED = Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache", "otel-gpu", "tidy")


@cache
def digest_of(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


@cache
def release() -> bytes:
    return subprocess.check_output([TIDY, "--version"])


def fingerprint(entries: list[dict[str, str]]) -> str:
    """A file has an entry for each target that compiles it."""
    digest = hashlib.sha256(release() + digest_of(ROOT / ".clang-tidy"))
    for entry in entries:
        digest.update(entry["command"].replace(str(ROOT), "").encode())
        command = shlex.split(entry["command"])
        command[command.index("-o") + 1] = "-"
        rule = subprocess.check_output([*command, "-M"], cwd=entry["directory"], text=True)
        for path in shlex.split(rule.replace("\\\n", ""))[1:]:
            digest.update(digest_of(Path(entry["directory"], path)))
    return digest.hexdigest()


def main(build: str, *files: str) -> int:
    database = json.loads(Path(build, "compile_commands.json").read_text())
    PASSED.mkdir(parents=True, exist_ok=True)

    def tidy(file: str) -> str:
        entries = [entry for entry in database if Path(entry["file"]).samefile(file)]
        # clang-tidy guesses the command of a file that nothing compiles, so that is never skipped.
        mark = PASSED / fingerprint(entries) if entries else None
        if mark and mark.exists():
            return "unchanged"
        done = subprocess.run([TIDY, "--quiet", "-p", build, file], capture_output=True, text=True)
        if done.returncode != 0:
            print(done.stdout + done.stderr, flush=True)
            return "failed"
        if mark:
            mark.touch()
        return "passed"

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = list(pool.map(tidy, files))
    print("clang-tidy:", ", ".join(f"{outcomes.count(o)} {o}" for o in sorted(set(outcomes))))
    return int("failed" in outcomes)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
