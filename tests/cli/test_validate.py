import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from retether.cli.commands.validate import commands
from retether.cli.files import manifest_files, read_input
from retether.errors import RetetherError
from retether.manifest.json_schema import json_schema
from retether.manifest.parse import MAX_BYTES
from tests.manifest.support import HEAD, INSTANCE, groups

GOOD = groups(f"{{name: web, auto_scaling_groups: [blue, green], targets: [{INSTANCE}]}}")
BAD = groups("nmae: web")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {
        "good.yaml": GOOD,
        "bad.yaml": BAD,
        "teams/b.yml": HEAD,
        "teams/a/c.JSON": '{"version": 1, "mode": "observe"}',
        "teams/README.md": "Not a manifest.",
        "teams/.pre-commit-config.yaml": "repos: []",
        "teams/.github/ci.yaml": "on: push",
        "notes/README.md": "Not a manifest.",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def run(*arguments, stdin=None):
    return CliRunner().invoke(commands, arguments, input=stdin, catch_exceptions=False)


def test_a_valid_file_is_summed_up():
    result = run("validate", "good.yaml")

    assert result.exit_code == 0
    assert result.stdout == "good.yaml: valid, with 1 group, 2 ASG selectors and 1 target\n"


def test_one_bad_path_does_not_hide_the_others():
    result = run("validate", "bad.yaml", "missing.yaml", "notes", "good.yaml")

    bad, missing, empty, good = result.stdout.splitlines()
    assert result.exit_code == 2
    assert bad == 'bad.yaml:4:3: "nmae" is not a key here. Did you mean name?'
    assert missing == "Cannot read missing.yaml: No such file or directory. Check the path."
    assert empty.startswith("notes holds no manifest.")
    assert good.startswith("good.yaml: valid")


def test_json_reports_each_file():
    result = run("validate", "--format", "json", "good.yaml", "-", stdin=BAD.encode("utf-16"))

    assert result.exit_code == 2
    assert json.loads(result.stdout) == {
        "valid": False,
        "files": [
            {
                "file": "good.yaml",
                "valid": True,
                "problems": [],
                "groups": 1,
                "selectors": 2,
                "targets": 1,
            },
            {
                "file": "-",
                "valid": False,
                "problems": ['-:4:3: "nmae" is not a key here. Did you mean name?'],
                "groups": 0,
                "selectors": 0,
                "targets": 0,
            },
        ],
    }


def test_a_folder_means_its_manifests_at_any_depth():
    result = run("validate", "teams")

    assert result.exit_code == 0
    assert [line.partition(":")[0] for line in result.stdout.splitlines()] == [
        "teams/a/c.JSON",
        "teams/b.yml",
    ]


def test_a_file_past_the_limit_is_refused_not_cut_short():
    result = run("validate", "-", stdin=HEAD + "#" * MAX_BYTES)

    assert result.exit_code == 2
    assert "over 8 MiB" in result.stdout


def test_a_file_name_stays_text(folder):
    (folder / "[red]\x1b[2J\n.yaml").write_text(HEAD)

    assert run("validate", "[red]\x1b[2J\n.yaml").stdout.startswith(r"[red]\x1b[2J\n.yaml: valid")


def test_a_folder_is_not_a_file():
    with pytest.raises(RetetherError, match="Name a file in it"):
        read_input("teams")


def test_an_unset_variable_does_not_mean_the_current_folder():
    with pytest.raises(RetetherError, match="A path is empty"):
        manifest_files("")


def test_schema_prints_the_json_schema():
    assert json.loads(run("schema").stdout) == json_schema()


def test_validating_does_not_import_boto3():
    script = "from retether.cli.commands.validate import commands; commands()"
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", script, "validate", "good.yaml"],
        capture_output=True,
        text=True,
        check=True,
    )

    assert "retether.manifest.parse" in done.stderr
    assert "boto" not in done.stderr
