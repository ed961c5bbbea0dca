"""When a text counts as showing an answer."""

import pytest

from connector.evaluation.judge import shows


@pytest.mark.parametrize(
    ("answer", "text"),
    [
        ("Every 6000 hours.", "replace it **every\n6,000 hours**"),
        ("F2 | Motor too hot", "<tr><td>F2</td><td>Motor too hot</td></tr>"),
        ("15 minutes", "<td>3</td><td>15 minutes</td>"),
        ("R&D budget", "<td>R&amp;D budget</td>"),
        ("cafe\u0301 on the Straße", "CAFÉ ON THE STRASSE"),
        ("the Tern pump", "the Tern™ pump"),
        ("T40 filter", "the Ｔ-４０ ﬁlter"),
        ("每运行六千小时", "轴封每运行六千小时更换一次。"),
        ("500", "The limit is 500."),
        ("6 000 hours from 10.00 at 1,5 bar", "6,000 hours from 10:00 at 1.5 bar"),
        ("Hotel costs", "Travel policyHotel costs"),
        ("maintenance interval", "mainte-\nnance interval"),
    ],
)
def test_layout_case_and_punctuation_do_not_matter(answer, text):
    assert shows([text], [answer])


@pytest.mark.parametrize(
    ("answer", "text"),
    [
        ("5 bar", "15 bar"),
        ("5 bar", "1.5 bar"),
        ("15 bar", "1.5 bar"),
        ("500", "1,500 euros"),
        ("up to 50", "up to 500"),
        ("safe to drink", "unsafe to drink"),
        ("No", "It is not waterproof."),
        ("कम", "काम"),
        ("open the valve", "open the […] valve"),
    ],
)
def test_another_word_or_number_or_an_omission_is_not_the_answer(answer, text):
    assert not shows([text], [answer])


def test_an_answer_must_be_within_one_hit():
    assert not shows(["open the", "valve"], ["open the valve"])
