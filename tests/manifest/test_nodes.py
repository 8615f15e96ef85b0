"""Files as people and tools save them, and files that must be refused before they do harm."""

import json

import pytest
import yaml

from retether.core.model.desired import Mode, Selector
from retether.manifest.nodes import MAX_BYTES, MAX_NODES
from tests.manifest.support import FIXTURES, HEAD, VERSION_1, groups, problems, read

AS_DATA = yaml.safe_load(VERSION_1)

SAVED = {
    "crlf": VERSION_1.replace("\n", "\r\n"),
    "byte-order mark": VERSION_1.encode("utf-8-sig"),
    "utf-16": VERSION_1.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + VERSION_1).encode("utf-16-be"),
    "windows-1252 comment": "# géré par l\u2019équipe\n".encode("cp1252") + VERSION_1.encode(),
    "document markers": f"---\n{VERSION_1}...\n---\n",
    "capitals": VERSION_1.replace("enforce", "Enforce").replace("observe", "OBSERVE"),
    "quoted numbers": VERSION_1.replace(": 81", ': "81"').replace("version: 1", "version: '1'"),
    "unquoted text": VERSION_1.replace('"012345678901"', "012345678901").replace('"1.10"', "1.10"),
    "explicit type": VERSION_1.replace('"012345678901"', "!!str 012345678901"),
    "empty keys": VERSION_1.replace("name: web\n", "name: web\n    targets:\n    mode:\n"),
    "yamlencode": (FIXTURES / "yamlencode.yaml").read_bytes(),
    "jsonencode": (FIXTURES / "jsonencode.json").read_bytes(),
    "json with surrogate escapes": json.dumps(AS_DATA),
    "json with escaped slashes": json.dumps(AS_DATA).replace("/", r"\/"),
    "json with tabs": "\t" + json.dumps(AS_DATA, indent="\t") + "\n\t\n",
    "json in utf-16": json.dumps(AS_DATA, indent=4).encode("utf-16"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(form):
    assert read(SAVED[form]) == read(VERSION_1)


@pytest.mark.parametrize(
    "text", ["012345678901", "no", "On", "1.10", "1e3", "0x1f", "12:30", "2024-01-02", "true"]
)
def test_text_stays_text(text):
    listed = f"name: web\n  auto_scaling_groups:\n  - {text}\n  - tags:\n      {text}: {text}"

    (entry,) = read(groups(listed)).entries("m")

    assert entry.selectors == (Selector(text), Selector(tags=((text, text),)))


def test_quotes_make_null_text():
    assert read(HEAD + "owner: 'null'").owner == "null"
    assert read(HEAD + "owner: null").owner is None


def test_an_escaped_backslash_does_not_start_a_surrogate_pair():
    owner = r"\ud83d\ude80 is 🚀, " + "\\🚀"

    assert read(json.dumps({"version": 1, "mode": "observe", "owner": owner})).owner == owner


def test_a_merge_gives_way_to_the_entrys_own_keys_and_to_earlier_merges():
    text = groups(
        "&a {name: a, mode: observe, auto_scaling_groups: &nodes [nodes]}",
        "&b {name: b, mode: enforce, settle_seconds: 5, auto_scaling_groups: *nodes}",
        "{name: c, <<: [*a, *b]}",
    )

    _, b, c = read(text).entries("m")

    assert b.selectors == c.selectors == (Selector("nodes"),)
    assert (c.group.name, c.settings.mode, c.settings.settle_seconds) == ("c", Mode.OBSERVE, 5)


def doubling_aliases(times):
    return "- &a0 [x]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(times))


REFUSED = {
    "empty": ("", "1:1: the file is empty"),
    "only comments": ("# soon\n---\n", "1:1: the file is empty"),
    "repeated key": (HEAD + "mode: observe", '3:1: "mode" is already on line 2'),
    "repeated json key": ('{"version":1,"mode":"observe","mode":"enforce"}', '1:31: "mode" is'),
    "two documents": (f"{HEAD}---\n{HEAD}", "4:1: a second YAML document"),
    "tab": (HEAD + "callers:\n\tleave: []", "4:1: this is not valid YAML"),
    "missing comma": ('{"version": 1,\n "mode": "observe" "a": 1}', "2:20: this is not valid JSON"),
    "cut short": ('{"version": 1, "mode": "obs', "1:28: this is not valid JSON"),
    "half a surrogate pair": (HEAD + r'owner: "\ud83d"', "3:11: this is not valid YAML"),
    "control character": (HEAD + "owner: é\x1b", "3:9: this is a control character"),
    "windows-1252 value": ((HEAD + "owner: é").encode("cp1252"), "3:8: owner holds an unreadable"),
    "cloudformation tag": (HEAD + "owner: !Ref Team", '3:8: "!Ref" is a YAML tag'),
    "broken tag": (HEAD + "owner: !%ED%A0%80 a", "1:1: a YAML tag holds a broken"),
    "template": (HEAD + "callers: {{ callers }}", "3:11: a key must be text"),
    "merge of text": (HEAD + "<<: defaults", "3:5: << can only merge mappings"),
    "unknown alias": (HEAD + "owner: *team", '3:8: the alias "*team" has no anchor'),
    "recursive alias": ("- &a x\n- &a [*a]", '2:7: the alias "*a" has no anchor'),
    "too large": (HEAD + "#" * MAX_BYTES, "1:1: the file is over 8 MiB"),
    "deep lists": ("- " * 500_000, "1:41: this is nested over 20 deep"),
    "deep mappings": ('{"a":' * 500_000, "1:101: this is nested over 20 deep"),
    "deep brackets": ("[" * 500_000, "this is nested over 20 deep"),
    "alias expansion": (doubling_aliases(60), "the file holds over 300,000 keys and values"),
    "too many values": ("- a\n" * MAX_NODES, "300000:3: the file holds over 300,000"),
    "directives": ("%TAG !a! b\n" * 200, "1:1: the file is full of %TAG"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_names_the_place_and_the_cause(case):
    text, expected = REFUSED[case]

    (problem,) = problems(text)

    assert (f"m.yaml:{expected}" if expected[0].isdigit() else expected) in problem


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        (f"```yaml\n{HEAD}```", "Remove the Markdown fence."),
        (f"{HEAD}<<<<<<< HEAD\nowner: a\n=======\nowner: b\n", "Resolve the merge conflict."),
        ('// Ours\n{\n"version": 1}', "Remove the // comment."),
        ("version:\xa01\nmode: observe", "non-breaking spaces with ordinary ones."),
        (HEAD + "callers:\n\tleave: []", "Indent with spaces, not tabs."),
        ('{\n\t"version": 1\n\t"mode": "observe"}', "Check the commas, quotes and brackets."),
    ],
)
def test_a_syntax_error_comes_with_its_likely_fix(text, fix):
    (problem,) = problems(text)

    assert problem.endswith(fix)


def test_positions_in_json_are_those_of_the_file_as_written():
    line = '\t"owner": "\\ud83d\\ude80 \\u003c\\/", "mode": "never"'

    (problem,) = problems('{"version": 1,\r\n' + line + "}")

    assert problem.startswith(f"m.yaml:2:{line.index('never')}: mode cannot be")


def test_the_limits_leave_room_for_a_full_region():
    def entry(number):
        targets = ", ".join(f"{{id: i-{number:012x}{n:05x}, port: 80}}" for n in range(15))
        return f"{{name: g{number}, auto_scaling_groups: [a{number}], targets: [{targets}]}}"

    entries = read(groups(*map(entry, range(3000)))).entries("m")

    assert sum(len(entry.targets) for entry in entries) == 45_000
