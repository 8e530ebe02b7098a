"""Update rules. Each is a NamedTuple of its settings and memory, with the methods of `protocol.py`."""
