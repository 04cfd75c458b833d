"""Single-file components of Vue, Svelte and Astro: a script, and markup that uses its names."""

import re

SUFFIXES = (".vue", ".svelte", ".astro")
SCRIPT = re.compile(r"""<script\b(?:"[^"]*"|'[^']*'|[^>"'])*>(.*?)</script>|\A---(.*?)^---""", re.S | re.M)
NOT_MARKUP = re.compile(r"<style\b.*?</style>|<!--.*?-->", re.S)


def blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def split(text: str) -> tuple[str, str]:
    """The script and the markup, each with the other blanked out, so that every position stays."""
    script, markup, done = [], [], 0
    for match in SCRIPT.finditer(text):
        start, end = match.span(match.lastindex or 1)
        script += [blank(text[done:start]), text[start:end]]
        markup += [text[done:start], blank(text[start:end])]
        done = end
    return "".join(script), NOT_MARKUP.sub(lambda match: blank(match[0]), "".join(markup) + text[done:])
