import base64

from hypothesis import given, settings
from hypothesis import strategies as st

from phasegate.agent.process.masking import Masker, mask


@settings(derandomize=True, max_examples=300, database=None, deadline=None)
@given(
    st.lists(st.text("ab\n", min_size=1, max_size=6), min_size=1, max_size=3), st.lists(st.text("abc\n", max_size=8))
)
def test_however_output_is_split_the_result_is_the_same_and_holds_no_secret(secrets, writes):
    masker = Masker(secrets)
    streamed = b"".join(masker.feed(write.encode()) for write in writes) + masker.feed(b"", last=True)
    assert streamed.decode() == mask("".join(writes), secrets)
    assert not [secret for secret in secrets if secret.strip() and secret.strip() in streamed.decode()]


def test_overlapping_secrets_and_other_forms():
    assert mask("xabcdefy", ["abcd", "cdef"]) == "x***y"
    assert mask("p%40ss%2Fword line-two", ["p@ss/word", "line-one\r\nline-two\n"]) == "*** ***"


def test_only_a_possible_start_is_held_back():
    assert Masker(["secret"]).feed(b"progress 50% sec") == b"progress 50% "


def test_base64_of_a_long_secret_as_the_command_wraps_it():
    token = "github_pat_" + "".join(map(str, range(50)))
    assert mask(base64.encodebytes(token.encode()).decode(), [token]).replace("=", "").split() == ["***", "***"]
