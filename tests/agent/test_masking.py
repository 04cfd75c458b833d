import base64
import binascii
import json
import os
import re
import subprocess
import sys

import pytest
import yaml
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
    assert mask(base64.encodebytes(token.encode()).decode(), [token]).replace("=", "").split() == ["***"]


TOKEN = "ghp_" + "".join(f"{n:x}Zq" for n in range(20)) + "?>~"
AWKWARD = """Zq7 'Xk9"<Wm3>&/+=$`\\é!(Yp5"""


def streamed(data, secrets, step):
    masker = Masker(secrets)
    return b"".join(masker.feed(data[at : at + step]) for at in range(0, len(data), step)) + masker.feed(b"", last=True)


@pytest.mark.parametrize("width", [60, 64, 76, 1000])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, binascii.hexlify])
def test_an_encoded_secret_at_every_offset_however_it_is_wrapped(encode, width):
    for before in range(60):
        text, end = encode(b"." * before + TOKEN.encode() + b"...."), b"\r\n" if before % 2 else b"\n"
        wrapped = b"".join(text[at : at + width] + end for at in range(0, len(text), width))
        masked = streamed(wrapped, [TOKEN], 7)
        assert masked == streamed(wrapped, [TOKEN], len(wrapped))
        assert len(b"".join(masked.replace(b"***", b"").split())) <= len(encode(b"." * (before + 6)))


@pytest.mark.parametrize(
    "script",
    [
        'set -x; : "$S"',
        'printf %q "$S"',
        "declare -p S",
        "node -e 'const s = process.env.S; console.log(JSON.stringify(s), encodeURIComponent(s), encodeURI(s), "
        "new URLSearchParams({s}).toString())'",
        "$PYTHON -c 'import os, json, html, urllib.parse as u, csv, sys, shlex, xml.sax.saxutils as x; "
        's = os.environ["S"]; print([s], s.encode(), json.dumps(json.dumps(s)), html.escape(s), x.quoteattr(s), '
        "shlex.quote(s), u.urlencode(dict(s=s))); csv.writer(sys.stdout).writerow([s])'",
    ],
    ids=["trace", "quoted", "declared", "node", "python"],
)
def test_a_secret_as_real_tools_print_it(script):
    env = os.environ | {"S": AWKWARD, "PYTHON": sys.executable, "LC_ALL": "C.UTF-8"}
    printed = subprocess.check_output(["bash", "-c", script], env=env, stderr=subprocess.STDOUT, text=True)
    assert "Xk9" in printed and not re.search("Zq7|Xk9|Wm3|Yp5", mask(printed, [AWKWARD]))


@pytest.mark.parametrize("show", [lambda found: json.dumps(found, indent=2), repr, yaml.safe_dump])
def test_the_fields_of_a_json_secret(show):
    secret = {"user": "deployer", "more": [{"pin": 87654321, "key": "first-line\nsecond-line"}], "on": True}
    masked = mask(show(secret), [json.dumps(secret, separators=(",", ":"))])
    assert "user" in masked and not re.search("deployer|8765|-line", masked)


def test_a_line_that_ends_like_a_secrets_encoding_is_not_held_back():
    assert Masker(["secret"]).feed(b"step c\n") == b"step c\n"
