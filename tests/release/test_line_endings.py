"""A release is named by a hash of its source, so a checkout must not change the source."""

import os
import shutil
import subprocess
from pathlib import Path


def test_git_keeps_line_feeds_where_it_is_set_to_convert_them(tmp_path):
    shutil.copy(Path(__file__).parents[2] / ".gitattributes", tmp_path)
    (tmp_path / "module.py").write_bytes(b"pass\n")
    # Under a git hook, these would point at the real repository.
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}

    for words in (["init"], ["add", "."], ["checkout-index", "--all", "--prefix=copy/"]):
        command = ["git", "-c", "core.autocrlf=true", *words]
        subprocess.run(command, cwd=tmp_path, env=env, check=True, capture_output=True)

    assert (tmp_path / "copy" / "module.py").read_bytes() == b"pass\n"
