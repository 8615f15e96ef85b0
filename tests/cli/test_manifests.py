import pytest

from retether.core.text import timestamp
from tests.support import OPERATOR, entry, manifest, refuse


def test_it_lists_each_file_with_its_state(box, fleet, cli):
    valid = manifest(entry("web"), entry("api", mode="observe"))
    fleet.publish("web.yaml", valid)
    fleet.publish("team/bad.yml", "version: 1\nmode: maybe\n")
    fleet.publish("elsewhere.json", manifest(region="eu-west-1"))
    fleet.publish("private.yaml", valid)
    fleet.publish("README.md", "Not a manifest.")
    refuse(
        box, by=OPERATOR, when=lambda call: call.parameters.get("Key") == "manifests/private.yaml"
    )
    listed = {file["name"]: file for file in cli("manifests", "--format", "json").json["manifests"]}
    assert {name: file["state"] for name, file in listed.items()} == {
        "elsewhere.json": "broken",
        "private.yaml": "unreadable",
        "team/bad.yml": "broken",
        "web.yaml": "valid",
    }
    ran = cli("manifests")
    row = ["web.yaml", str(len(valid)), timestamp(box.clock.now()), "valid", "2"]
    assert [*row, "enforce,", "observe"] in map(str.split, ran.out.splitlines())
    assert "team/bad.yml:2:7:" in ran.out


def test_it_prints_one_byte_for_byte(fleet, cli):
    text = "\ufeff# [bold]café[/]\t\r\nmode: ["
    fleet.publish("web.yml", text.encode())
    assert cli("manifests", "web").out == text


def test_with_none_published_it_says_how_to_start(cli):
    assert "retether snapshot" in cli("manifests").out
    ran = cli("manifests", "web")
    assert (ran.code, ran.out) == (2, "")
    assert 'No manifest is named "web"' in ran.err


@pytest.mark.parametrize(
    "command",
    [["manifests"], ["doctor"], ["unpublish", "web"], ["publish", "-", "--name", "web", "--yes"]],
)
def test_a_missing_stack_gives_one_sentence(cli, command):
    ran = cli(*command, "--stack", "other", stdin=manifest())
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert "There is no stack named other" in ran.err
