"""An alert fits the limits of SNS and of chat, and no name in it can act."""

import json

import pytest

from retether.core.alerts.alert import Alert, Severity


def alert(title="web: restored", lines=(), steps=(), owners=()):
    return Alert(title, lines, steps, Severity.WARNING, "incident-1", owners)


@pytest.mark.parametrize(
    ("title", "subject"),
    [
        ("web: restored", "[retether] web: restored"),
        ("café\nweb", "[retether] caf?\\nweb"),
        ("x" * 200, "[retether] " + "x" * 88),
    ],
    ids=["plain", "not printable ASCII", "long"],
)
def test_a_subject_is_printable_ascii_of_under_100_characters(title, subject):
    assert alert(title).subject() == subject


def test_a_name_cannot_add_a_line_to_an_email():
    email = alert(lines=("Removed: blue\nCure: none",)).as_email()

    assert email.splitlines() == ["web: restored", "", "Removed: blue\\nCure: none"]


def test_chat_gets_a_custom_notification_threaded_by_incident():
    sent = alert(lines=("One", "Two"), steps=(("To check", "retether doctor"),), owners=("ana",))

    assert json.loads(sent.as_chat()) == {
        "version": "1.0",
        "source": "custom",
        "content": {
            "textType": "client-markdown",
            "title": "web: restored",
            "description": "```\nOne\nTwo\n```",
            "nextSteps": ["To check: `retether doctor`"],
            "keywords": ["warning", "ana"],
        },
        "metadata": {
            "threadId": "incident-1",
            "additionalContext": {"severity": "warning", "owner": "ana"},
        },
    }


@pytest.mark.parametrize("markup", ["@here", "<!channel>", "x```x"])
def test_a_name_cannot_mention_link_or_format_in_chat(markup):
    assert markup not in alert(markup, (markup,), (("To check", markup),), (markup,)).as_chat()


def test_chat_cuts_long_text_but_drops_a_long_command_whole():
    long = "x" * 9000
    sent = alert(long, (long,), (("Long", "x" * 350), ("Short", "ls")), (long,))

    content = json.loads(sent.as_chat())["content"]

    assert (len(content["title"]), len(content["keywords"][1])) == (250, 75)
    assert len(content["description"]) <= 8000
    assert content["description"].endswith("x\n```")
    assert content["nextSteps"] == ["Short: `ls`"]
