"""A function refuses to start with variables that the template would not have given it."""

import pytest

from retether.errors import SetupError
from retether.handlers.environment import read_environment

GIVEN = {
    "RETETHER_STACK": "retether",
    "RETETHER_ACCOUNT": "123456789012",
    "RETETHER_BUCKET": "manifests",
    "RETETHER_TABLE": "records",
    "RETETHER_QUEUE_URL": "queue",
    "RETETHER_TOPIC_ARN": "topic",
    "RETETHER_READ_ONLY": "false",
    "LANG": "en_US.UTF-8",
}


@pytest.mark.parametrize(("text", "read_only"), [("true", True), ("false", False)])
def test_read_only_is_a_truth_value(text, read_only):
    assert read_environment(GIVEN | {"RETETHER_READ_ONLY": text}).read_only is read_only


@pytest.mark.parametrize("name", [None, "take-back"])
def test_the_take_back_function_is_optional(name):
    given = GIVEN | ({"RETETHER_TAKE_BACK_FUNCTION": name} if name else {})

    assert read_environment(given).take_back_function == name


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("RETETHER_TABLE", None),
        ("RETETHER_BUCKET", ""),
        ("RETETHER_ACCOUNT", "1234"),
        ("RETETHER_READ_ONLY", None),
        ("RETETHER_READ_ONLY", "maybe"),
    ],
)
def test_a_missing_or_wrong_variable_is_named(name, value):
    given = {key: text for key, text in (GIVEN | {name: value}).items() if text is not None}

    with pytest.raises(SetupError, match=name):
        read_environment(given)
