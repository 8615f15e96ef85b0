import pytest

from retether.cli.page.markup import folded, tag
from tests.cli.page.support import MARKUP, parsed, text


def test_text_and_attributes_stay_text():
    element = parsed(tag("p", MARKUP, [MARKUP], title=MARKUP))

    assert (element.text, len(element)) == (MARKUP, 0)
    assert element.attrib == {"class": MARKUP, "title": MARKUP}


def test_markup_that_was_formatted_into_a_string_is_escaped():
    assert tag("p", "", f"{tag('b')}!") == "<p>&lt;b&gt;&lt;/b&gt;!</p>"


def test_invisible_characters_are_spelt_out():
    assert tag("p", "", "café\u202e\x00\ud800") == r"<p>café\u202e\x00\ud800</p>"


@pytest.mark.parametrize(("items", "shown", "folds"), [(0, 0, 0), (4, 4, 0), (5, 3, 1)])
def test_folding_hides_two_items_or_more_and_loses_none(items, shown, folds):
    names = [str(number) for number in range(items)]
    root = parsed(tag("div", "", folded("ul", "", [tag("li", "", name) for name in names], 3)))

    assert list(map(text, root.iter("li"))) == names
    assert (len(root.findall("ul/li")), len(root.findall("details"))) == (shown, folds)
