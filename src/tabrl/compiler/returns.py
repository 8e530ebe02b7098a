"""A function that lists items may return `[]` here and a range there, where Numba needs one type."""

from tabrl.compiler.editing import Editor, Node, operation, statements
from tabrl.kernels.internals import ir
from tabrl.kernels.users.sequences import list_like


def unify_listings(function: Node, example: object) -> None:
    """If there are several things that `function` may return, make each a list of items like `example`."""
    assignments = [one for one in statements(function) if isinstance(one, ir.Assign)]

    def origins(statement: Node) -> list[Node]:
        """Through the nameless variables that join the branches of `a if b else c`."""
        source = statement.value.value if operation(statement) == "cast" else statement.value
        if not (isinstance(source, ir.Var) and source.is_temp):
            return [statement]
        return [origin for one in assignments if one.target.name == source.name for origin in origins(one)]

    returned = {id(origin) for one in assignments if operation(one) == "cast" for origin in origins(one)}
    editor = Editor(function)

    def change(statement: Node) -> None:
        if id(statement) in returned:
            is_empty = operation(statement) == "build_list" and not statement.value.items
            value = statement.value.value if operation(statement) == "cast" else statement.value
            items = editor.add(ir.Const((), editor.place) if is_empty else value)
            statement.value = editor.call(
                list_like, items, editor.add(ir.Global("example", example, editor.place))
            )

    if len(returned) > 1 and not function.is_generator:
        editor.visit(change)
