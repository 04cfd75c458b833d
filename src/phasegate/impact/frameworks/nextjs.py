"""Next.js and SvelteKit, where the path of a file is its URL."""

import re

from phasegate.impact.languages.facts import FILE, Outline, Wire

VERBS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS")
APP_ROUTE = re.compile(r"(?:^|/)(?:app|routes)/((?:.+/)?)(?:route|\+server)\.[jt]sx?$")
PAGES_ROUTE = re.compile(r"(?:^|/)pages/(api(?:/.+?)??)(?:/index)?\.[jt]sx?$")
MIDDLEWARE = re.compile(r"(?:^|/)(?:middleware|proxy)\.[jt]s$")
CHOSEN_VERB = re.compile(rf"""(?:method\s*[!=]==?|\bcase)\s*["']({"|".join(VERBS)})["']""")
FOLDER_WITHOUT_URL = re.compile(r"(?:\([^/]*\)|@[^/]*)/")


def wires(path: str, text: str, outline: Outline) -> list[Wire]:
    app, pages = APP_ROUTE.search(path), PAGES_ROUTE.search(path)
    if not (app or pages or MIDDLEWARE.search(path)):
        return []
    lines = dict.fromkeys(outline.values, 1) | {item.alias: item.line for item in outline.imports if item.exported}
    lines |= {symbol.name: symbol.line for symbol in outline.symbols if symbol.exported}
    if app:
        url = FOLDER_WITHOUT_URL.sub("", app[1])
        return [Wire("route", "", lines[verb], "", f"{FILE}.{verb}", url, verb) for verb in VERBS if verb in lines]
    if pages:
        verbs = dict.fromkeys(CHOSEN_VERB.findall(text)) or ["ANY"] if "default" in lines else []
        line = lines.get(outline.values.get("default", ("", "default"))[1], 1)
        return [Wire("route", "", line, "", f"{FILE}.default", pages[1], verb) for verb in verbs]
    names = [name for name in ("middleware", "proxy", "default") if name in lines]
    is_next = any("next" in item.spec for item in outline.imports)
    return [Wire("middleware", "", lines[name], "", f"{FILE}.{name}") for name in names[:1] if is_next]
