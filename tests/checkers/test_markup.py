import pytest
from hypothesis import given
from hypothesis import strategies as st

from raygen.text.markup import read_markup, visible


@pytest.mark.parametrize(
    ("text", "seen"),
    [
        ("<p><b>Red</b> top, round&nbsp;neck</p>", "Red top, round neck"),
        ("<h2>Top</h2><ul><li>Red</li> <li>Soft</li></ul>a<br/>b", "Top\nRed\nSoft\na\nb"),
        ('<img src="/red.jpg" alt="red">Buy<!-- now --><script>a < b</script>', "Buy"),
        ("<style>p {color: red}</style>Salt &amp; pepper &#163;5", "Salt & pepper £5"),
        ("## Top\n**Red** and _soft_, see [this](https://a.b/c)", "Top\nRed and soft, see this"),
    ],
)
def test_markup_is_removed(text, seen):
    assert visible(text) == seen


@pytest.mark.parametrize(
    "text",
    ["a < b", "<0> is  <name>", "x<y and z>w", "R&D; AT&T", "2*3*4", "a_b_c", "#1 [sic](ok)"],
)
def test_a_text_without_markup_is_left_as_it_is(text):
    assert visible(text) == text


def test_a_visible_span_is_found_in_the_original():
    text = "<p>A <b>red</b>&nbsp;top</p>"
    shown = read_markup(text)
    start, end = shown.original(shown.text.index("red"), len(shown.text))
    assert text[start:end] == "red</b>&nbsp;top"


@given(st.lists(st.sampled_from([*"<>&;*_ab \n", "<p>", "</b>", "<!--", "&lt;", "<script>", "**"])))
def test_every_visible_letter_maps_to_its_offset_in_the_markup(pieces):
    text = "".join(pieces)
    shown = read_markup(text)
    for char, start in zip(shown.text, shown.starts, strict=True):
        assert not char.isalpha() or text[start] == char
