"""What makes Python call a special method, and how that looks in a test."""

GROUPS = {
    "call": "call",
    "creation": "new post_init",
    "iteration": "iter next",
    "async iteration": "aiter anext",
    "attribute read": "getattr getattribute",
    "attribute write": "setattr",
    "descriptor read": "get",
    "descriptor write": "set delete",
    "context": "enter exit aenter aexit",
    "item read": "getitem",
    "item write": "setitem",
    "membership": "contains",
    "truth": "len bool",
    "equality": "eq",
    "hash": "hash",
    "str": "str",
    "repr": "repr",
    "pickle": "getstate setstate reduce reduce_ex getnewargs",
    "copy": "copy deepcopy",
    "class creation": "init_subclass set_name class_getitem",
}
FAMILIES = {f"__{name}__": family for family, names in GROUPS.items() for name in names.split()}
SAME_SYNTAX = dict.fromkeys(("__exit__", "__aenter__", "__aexit__"), "__enter__") | {"__aiter__": "__iter__"}

# The word that a test has, where that is not the method's own name.
WORDS = {name: "pickle" for name, family in FAMILIES.items() if family == "pickle"}
WORDS |= dict.fromkeys(("__aiter__", "__anext__", "__aenter__", "__aexit__"), "async")
WORDS |= {"__enter__": "with", "__exit__": "with", "__delitem__": "del", "__delattr__": "del"}

OPERATORS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "or": "|", "ior": "|=", "and": "&"}
OPERATORS |= {"add": "+", "radd": "+", "iadd": "+=", "sub": "-", "mul": "*", "truediv": "/", "mod": "%"}
SYNTAX = {f"__{name}__": f" {operator} " for name, operator in OPERATORS.items()}
SYNTAX |= {"__contains__": " in ", "__getitem__": "[", "__setitem__": "] = ", "__bool__": "not ", "__iter__": "list("}
SYNTAX |= {f"__{name}__": f"{name}(" for name in ("len", "str", "repr", "hash")}


def trigger_word(name: str) -> str:
    return WORDS.get(name, name.strip("_"))
