"""Builds the page as a tree, so that no text can become markup."""

from xml.etree.ElementTree import Element

from phasegate.views.text import plain

Child = Element | str | None


def tag(name: str, /, *children: Child, **attributes: str | float) -> Element:
    """An attribute's underscores become dashes, and a last one, as in `class_`, is dropped."""
    values = {
        key.rstrip("_").replace("_", "-"): plain(value) if isinstance(value, str) else f"{round(value, 1):g}"
        for key, value in attributes.items()
    }
    element = Element(name, values)
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child:
            text = "\n".join(map(plain, child.split("\n")))
            if len(element):
                element[-1].tail = (element[-1].tail or "") + text
            else:
                element.text = (element.text or "") + text
    return element
