"""Users' text on its way to a terminal."""

import codecs
import re

# Control characters, and those that reverse the direction of what follows.
_COMMANDING = re.compile("[\\x00-\\x1f\\x7f-\\x9f\\u2028-\\u202e\\u2066-\\u2069]")
_IN_ASCII = dict(zip("←↓→↑↗↘↙↖×−–′…", "<v>^9317x--'~", strict=True))
_IN_ASCII |= {"±": "+/-", "≤": "<=", "≥": ">=", "γ": "gamma", "α": "alpha", "ε": "epsilon", "λ": "lambda"}


def printable(text: str) -> str:
    """One line, in which whatever a terminal would obey is spelled out."""
    return _COMMANDING.sub(lambda found: found.group().encode("unicode_escape").decode(), text)


def _spelled(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    return _IN_ASCII.get(character) or character.encode("unicode_escape").decode(), error.start + 1


def narrow_encodings() -> str:
    """The name of an error handler that writes arrows and signs in ASCII; diagonals as on a number pad."""
    codecs.register_error("tabrl", _spelled)
    return "tabrl"
