"""Spring: request mappings, filters, and the components that a test's application context holds."""

import re

from tree_sitter import Node

from phasegate.impact.languages.facts import FILE, Wire, last, parent
from phasegate.impact.languages.grammar import children, field, line, text_of, url_of
from phasegate.impact.languages.tree_outline import TreeWalker

MAPPINGS = {f"{verb.title()}Mapping": verb for verb in ("GET", "POST", "PUT", "PATCH", "DELETE")}
MAPPINGS["RequestMapping"] = "ANY"
FILTERS = {"OncePerRequestFilter", "GenericFilterBean", "HandlerInterceptor", "WebFilter"}
COMPONENT = re.compile(
    r"@(?:Component|Service|Repository|(?:Rest)?Controller(?:Advice)?|Configuration|Entity|Mapper|Aspect|Dgs\w+)\b"
    r"|extends \w*Repository<"
)
CLIENT = "@FeignClient"  # Its mappings are requests that it makes.
APPLICATION = "@SpringBootApplication"
STARTS_CONTEXT = re.compile(r"@(?:SpringBoot|WebMvc|WebFlux|Data\w+|Jdbc|Mybatis)Test\b|@ContextConfiguration")


def declared(out: TreeWalker, name: str, kind: str, annotations: list[Node], bases: list[str]) -> None:
    here = f"{FILE}.{name}"
    if not FILTERS.isdisjoint(map(last, bases)):
        out.wires.append(Wire("middleware", "", out.symbols[-1].line, "", here))
    for annotation in annotations:
        if (verb := MAPPINGS.get(last(text_of(field(annotation, "name"))))) is None:
            continue
        given = {text_of(field(p, "key")): field(p, "value") or p for p in children(field(annotation, "arguments"))}
        value = given.get("") or given.get("value") or given.get("path")
        values = children(value) if value and value.type == "element_value_array_initializer" else [value]
        paths = [url_of(out.grammar, item) or "" for item in values] or [""]
        if kind != "method":
            out.wires.append(Wire("prefix", "", line(annotation), here, "", paths[0]))
            continue
        for method in re.findall(r"\b[A-Z]{3,}\b", text_of(given.get("method"))) or [verb]:
            out.wires += [Wire("route", out.scope, line(annotation), parent(here), here, p, method) for p in paths]
