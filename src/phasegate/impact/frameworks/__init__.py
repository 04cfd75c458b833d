"""How each framework wires routes to handlers. A language calls these as it walks a file, and gets `Wire`s.

In a wire's path, `${name}` stands for a constant, whose value is looked up when the wires are joined into endpoints.
"""
