"""Remake this folder's store, answers and surface with the first release, which git supplies.

    python -m tests.release.record

That is needed only for a new question: today's code has no say in what is recorded.
"""

import io
import json
import lzma
import os
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import trodden
from tests.release import shop as logs
from tests.release.questions import ANSWERS, ARCHIVE, CHANGES, Shop
from tests.release.surface import SURFACE, surface

RELEASE = "78b430e"
ROOT = Path(__file__).resolve().parents[2]


def run_in_release(folder):
    """Run this script again, in a folder where the release's packages come first."""
    source = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, check=True, stdout=subprocess.PIPE)
    with tarfile.open(fileobj=io.BytesIO(source.stdout)) as archive:
        archive.extractall(folder, filter="data")
    command = [sys.executable, "-m", "tests.release.record", str(folder)]
    subprocess.run(command, cwd=folder, env={**os.environ, "PYTHONPATH": str(ROOT)}, check=True)


def record(release):
    assert Path(trodden.__file__).is_relative_to(release), f"{trodden.__file__} is not the release's"
    write_archive(release / "shop")
    shop = Shop.unpack(release / "stored")
    answers = {"stored": shop.answers(), "other forms": shop.answers_in_other_forms()}
    SURFACE.write_text("".join(f"{line}\n" for line in surface(shop)))
    for change in CHANGES:
        shop = Shop.unpack(release / change.__name__)
        change(shop)
        answers[change.__name__] = shop.answers()
        shop.command("verify")
    ANSWERS.write_bytes(lzma.compress(json.dumps(answers).encode()))


def write_archive(folder):
    shop = Shop(folder)
    for name in ("logs", "next-logs"):
        (folder / name).mkdir(parents=True)
    logs.write_project(folder)
    logs.write_first_night(folder / "logs")
    shop.command("run")
    shop.command("forget forgotten-one")
    logs.write_second_night(folder / "logs")
    shop.command("run", status=1)
    (folder / "logs").rename(folder / "old-logs")
    logs.write_next_night(folder / "next-logs")
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        for path in sorted(folder.iterdir()):
            archive.add(path, path.name, filter=_ownerless)


def _ownerless(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    if sys.argv[1:]:
        record(Path(sys.argv[1]))
    else:
        with TemporaryDirectory() as scratch:
            run_in_release(Path(scratch).resolve())
