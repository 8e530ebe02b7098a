"""Print docs/reference.md, from the docstrings of the public names. `make docs` runs this."""

import inspect
import re
import textwrap

import tabrl

GROUPS = {
    "Verbs": lambda thing: inspect.isfunction(thing),
    "Agents and their settings": lambda thing: thing.__module__.startswith("tabrl.learning"),
    "Errors": lambda thing: issubclass(thing, BaseException),
    "Problems, logs and results": lambda thing: True,
}
# What one part of tabrl offers to another.
INTERNAL = {
    *(
        "checksum",
        "of",
        "to_saved",
        "from_saved",
        "skip_scores",
        "findings",
        "varied",
        "dense",
        "pair_of",
        "first",
    ),
    *("for_states", "for_actions", "observed", "seats", "viewed", "seen_as", "stateful", "combinations"),
}


def signature(name, function):
    """With no annotations, since the parameters' entries say what each takes."""
    parameters = inspect.signature(function).parameters.values()
    bare = [one.replace(annotation=one.empty) for one in parameters if one.name != "self"]
    return re.sub(r"<[^=]*?>", "...", f"{name}{inspect.Signature(bare)}")


def sections(docstring):
    """A NumPy-style docstring as its opening text, and each section's by its title."""
    opening, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.MULTILINE)
    return opening.strip(), dict(zip(rest[::2], map(str.strip, rest[1::2]), strict=True))


def markdown(thing):
    opening, titled = sections(inspect.getdoc(thing) or "")
    parts = [opening]
    for title, text in titled.items():
        if title == "Examples":
            parts.append(f"```pycon\n{text}\n```")
        elif title in ("Parameters", "Attributes", "Returns", "Raises"):
            parts.append(f"{title}:\n\n" + "\n".join(map(entry, re.split(r"\n(?=\S)", text))))
        else:
            parts.append(f"{title}: {text}")
    return "\n\n".join(parts)


def entry(text):
    head, _, body = text.partition("\n")
    name, _, kind = head.partition(" : ")
    meaning = textwrap.indent(textwrap.dedent(body), "  ")
    return f"- `{name}`" + (f" ({kind})" if kind else "") + (f":\n{meaning}" if body else "")


def members(kind):
    """The documented public methods and properties that a class adds to those of public bases."""
    public = [getattr(tabrl, name) for name in names()]
    for base in kind.__mro__[:-1]:
        if base is not kind and (base in public or not base.__module__.startswith("tabrl")):
            continue
        for name, member in vars(base).items():
            if not name.startswith("_") and name not in INTERNAL and inspect.getdoc(member):
                yield name, member


def page(name):
    thing = getattr(tabrl, name)
    built_by_users = inspect.isfunction(thing) or "Parameters" in sections(inspect.getdoc(thing))[1]
    parts = [f"### `{name}`", *([f"`{signature(name, thing)}`"] if built_by_users else []), markdown(thing)]
    if inspect.isclass(thing) and not thing.__module__.startswith("tabrl.learning"):
        for title, member in members(thing):
            function = getattr(member, "__func__", member)
            if inspect.isfunction(function):
                parts.append(f"#### `{name}.{title}`\n\n`{signature(title, getattr(thing, title))}`")
            elif hasattr(member, "fget") or hasattr(member, "func"):
                parts.append(f"#### `{name}.{title}`")
            else:
                continue
            parts.append(markdown(function))
    return "\n\n".join(parts)


def names():
    return sorted(set(tabrl.__all__) - {"errors"}, key=lambda name: (name.lower(), name))


def text():
    grouped = {title: [] for title in GROUPS}
    for name in names():
        grouped[next(title for title, holds in GROUPS.items() if holds(getattr(tabrl, name)))].append(name)
    parts = ["# Reference", "Every name is in `tabrl`. `make docs` builds this page from the docstrings."]
    for title, listed in grouped.items():
        parts.append(f"**{title}:** " + ", ".join(f"[`{name}`](#{name.lower()})" for name in listed))
    for title, listed in grouped.items():
        parts += [f"## {title}", *map(page, listed)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    print(text(), end="")
