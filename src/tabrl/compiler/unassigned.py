"""A variable that is read before it is assigned raises, where Numba would read a zero."""

from tabrl.compiler.editing import Editor, Node, operation
from tabrl.kernels.internals import ir
from tabrl.kernels.users.conversions import require_assigned


def guard_unassigned(function: Node) -> None:
    """Give each variable that some path leaves unassigned a flag, and test it where the variable is read."""
    at_start, doubtful = _assigned_at_start(function), {}
    for label, block in function.blocks.items():
        assigned = set(at_start[label])
        for statement in block.body:
            doubtful[id(statement)] = _read(statement) - assigned
            assigned |= _written(statement)
    flagged, editor = set().union(*doubtful.values()), Editor(function)
    first = function.blocks[min(function.blocks)].body[0]

    def guard(statement: Node) -> None:
        for name in sorted(flagged) if statement is first else ():
            editor.add(ir.Const(False, editor.place), f"{name}$assigned")
        for name in sorted(doubtful[id(statement)]):
            flag = statement.list_vars()[0].scope.get_or_define(f"{name}$assigned", editor.place)
            editor.through(require_assigned, flag, editor.add(ir.Const(name.split(".")[0], editor.place)))
        for name in _written(statement) & flagged:
            editor.add(ir.Const(True, editor.place), f"{name}$assigned")

    editor.visit(guard)


def _written(statement: Node) -> set[str]:
    assigns = isinstance(statement, ir.Assign) and operation(statement) != "undef"
    return {statement.target.name} if assigns else set()


def _read(statement: Node) -> set[str]:
    if isinstance(statement, ir.Assign):
        value = statement.value
        used = (
            [value] if isinstance(value, ir.Var) else value.list_vars() if isinstance(value, ir.Inst) else []
        )
    else:
        used = statement.list_vars()
    return {variable.name for variable in used if not variable.is_temp}


def _assigned_at_start(function: Node) -> dict[int, set[str]]:
    """For each block, the variables that every path to it assigns."""
    written = {label: set().union(*map(_written, block.body)) for label, block in function.blocks.items()}
    everything: set[str] = set().union(*written.values())
    known = {label: set() if label == min(written) else everything for label in written}
    pending = set(written)
    while pending:
        label = pending.pop()
        for following in function.blocks[label].terminator.get_targets():
            common = known[following] & (known[label] | written[label])
            if common != known[following]:
                known[following] = common
                pending.add(following)
    return known
