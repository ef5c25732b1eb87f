from hypothesis import given
from hypothesis import strategies as st

from harness.inputs.scored_text import DEFAULT_TEXT, cut_to_fit, stretch_ends

TEXTS = st.text("ab \n\u821f", min_size=1, max_size=700).map(str.strip).filter(bool)


@given(TEXTS, st.integers(3, 400))
def test_passages_fit_and_lose_nothing_but_the_spaces_between_them(text, most_tokens):
    def count_tokens(part):
        return len(part.encode())

    passages = list(cut_to_fit(text, [range(len(text))], count_tokens, most_tokens))
    parts = [text[passage.start : passage.stop] for passage in passages]
    assert list(cut_to_fit(text, passages, count_tokens, most_tokens)) == passages
    assert all(0 < count_tokens(part) <= most_tokens for part in parts)
    assert "".join("".join(parts).split()) == "".join(text.split())
    assert (parts == [text]) == (count_tokens(text) <= most_tokens)


@given(TEXTS)
def test_stretches_cover_the_text_in_order(text):
    ends = stretch_ends(text)
    assert ends == sorted(set(ends) - {0})
    assert ends[-1] == len(text)


def test_stretches_of_prose_end_with_words():
    assert {DEFAULT_TEXT[end] for end in stretch_ends(DEFAULT_TEXT)[:-1]} == {" "}
