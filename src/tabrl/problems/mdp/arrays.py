"""Models from transition matrices, dense or sparse."""

from itertools import islice
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, cast, get_args

import numpy as np
from numpy.typing import ArrayLike

from tabrl import checks
from tabrl.errors import ProblemError, SettingError
from tabrl.problems.mdp.assembly import assemble, check_size, flags, numbers
from tabrl.problems.mdp.storage import ModelArrays
from tabrl.problems.spaces.labels import Range

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Layout = Literal["tabrl", "pymdptoolbox", "quantecon"]
_Matrix: TypeAlias = "np.ndarray | csr_array"

_SHAPES = {
    "tabrl": "dense (S, A, S) or sparse (S*A, S)",
    "pymdptoolbox": "one (S, S) matrix for each action",
    "quantecon": "(S, A, S), or (L, S) with pairs=(s_indices, a_indices) of length L",
}


class _Table(NamedTuple):
    """A matrix's non-zeros, row by row."""

    indptr: np.ndarray
    column: np.ndarray
    value: np.ndarray

    def rows(self) -> np.ndarray:
        return np.arange(len(self.indptr) - 1).repeat(np.diff(self.indptr))


class _Read(NamedTuple):
    """What a layout comes to. `pair_reward` may be masked."""

    shape: tuple[int, int]
    table: _Table
    pairs: tuple[np.ndarray, np.ndarray] | None = None
    pair_reward: np.ndarray | None = None
    reward: np.ndarray | None = None


def from_arrays(
    P: object,
    R: object,
    start: ArrayLike | None,
    terminal: ArrayLike | None,
    legal: ArrayLike | None,
    layout: Layout,
    pairs: tuple[ArrayLike, ArrayLike] | None,
    about: dict[str, Any],
) -> ModelArrays:
    checks.choice("layout", layout, get_args(Layout))
    if pairs is not None:
        if layout == "pymdptoolbox":
            raise SettingError("pairs belongs to layout='quantecon'.")
        read = _by_pairs(P, R, pairs)
    else:
        read = _by_action(P, R, terminal) if layout == "pymdptoolbox" else _by_state(P, R, layout)
    paid = read.pair_reward
    if paid is not None and (layout == "quantecon" or pairs is not None) and (paid == -np.inf).any():
        paid = np.ma.masked_where(np.ma.getdata(paid) == -np.inf, paid, copy=False)
    return assemble(
        Range(read.shape[0]),
        Range(read.shape[1]),
        pairs=read.pairs,
        indptr=read.table.indptr,
        landing=read.table.column,
        probability=read.table.value,
        reward=read.reward,
        pair_reward=paid,
        legal=legal,
        terminal=terminal,
        start=start,
        **about,
    )


def _is_sparse(matrix: object) -> bool:
    return hasattr(matrix, "tocsr")  # asking SciPy would mean importing it


def _matrix(name: str, given: object) -> _Matrix:
    """Numbers as they were given where possible, since a copy may be large. Only R may be masked."""
    if _is_sparse(given):
        return cast("csr_array", given)
    if name == "R" and isinstance(given, list | tuple) and any(map(np.ma.is_masked, given)):
        given = np.ma.array(given)
    if name == "R" and isinstance(given, np.ma.MaskedArray):
        return np.ma.array(numbers(name, given.data), mask=np.ma.getmaskarray(given).copy())
    plain = isinstance(given, np.ndarray) and given.dtype.kind in "fiub" and not np.ma.is_masked(given)
    return np.asarray(given) if plain else numbers(name, given)


def _flat(matrix: _Matrix) -> _Matrix:
    """Two-dimensional, with a column for each next state."""
    matrix = matrix.reshape(-1, matrix.shape[-1]) if matrix.ndim > 2 else matrix
    return matrix if isinstance(matrix, np.ndarray) else matrix.tocsr()


def _table(matrix: _Matrix) -> _Table:
    matrix = _flat(matrix)
    if not isinstance(matrix, np.ndarray):
        used = matrix.indptr[-1]
        return _Table(matrix.indptr, matrix.indices[:used], matrix.data[:used])
    filled = matrix != 0
    columns = np.broadcast_to(np.arange(matrix.shape[1], dtype=np.uint32), matrix.shape)
    return _Table(np.append(0, filled.sum(axis=1).cumsum()), columns[filled], matrix[filled])


def _at_outcomes(rewards: _Matrix, table: _Table) -> np.ndarray:
    """A masked reward becomes NaN, which is refused if its outcome can happen."""
    return np.asarray(np.ma.filled(_dense(_flat(rewards)[table.rows(), table.column]), np.nan)).ravel()


def _dense(rewards: _Matrix) -> np.ndarray:
    if isinstance(rewards, np.ma.MaskedArray):
        return rewards
    return numbers("R", rewards if isinstance(rewards, np.ndarray) else rewards.toarray())


def _misshapen(shape: tuple[object, ...], layout: str) -> ProblemError:
    transposed = layout == "tabrl" and len(shape) == 3 and shape[1] == shape[2]
    hint = " For (A, S, S), pass layout='pymdptoolbox'." if transposed else ""
    return ProblemError(f"P must be {_SHAPES[layout]}, but its shape is {shape}.{hint}")


def _by_state(P: object, R: object, layout: str) -> _Read:
    if any(isinstance(given, list | tuple) and any(map(_is_sparse, given)) for given in (P, R)):
        raise ProblemError("For one sparse matrix per action, pass layout='pymdptoolbox'.")
    moves, paid = _matrix("P", P), _matrix("R", R)
    if 0 in moves.shape or not (
        (moves.ndim == 3 and moves.shape[0] == moves.shape[2])
        or (moves.ndim == 2 and moves.shape[0] % moves.shape[1] == 0 and _is_sparse(moves))
    ):
        raise _misshapen(moves.shape, layout)
    states = moves.shape[-1]
    shape = (states, moves.shape[1] if moves.ndim == 3 else moves.shape[0] // states)
    checks.table_size(*shape)
    table = _table(moves)
    if paid.shape == shape:
        return _Read(shape, table, pair_reward=_dense(paid))
    if paid.shape in ((*shape, states), (states * shape[1], states)):
        return _Read(shape, table, reward=_at_outcomes(paid, table))
    raise ProblemError(f"R must have the shape {shape} or {(*shape, states)} to match P, not {paid.shape}.")


def _each_action(name: str, given: object, most: int | None = None) -> list[_Matrix]:
    """The entries along the first axis. A sparse array has them only in three dimensions."""
    if _is_sparse(given):
        stack = _matrix(name, given)
        if stack.ndim != 3:
            return []
        flat, height = _flat(stack), stack.shape[1]
        return [flat[begin : begin + height] for begin in range(0, flat.shape[0], height)]
    return [_matrix(name, part) for part in islice(given, most)] if np.iterable(given) else []


def _by_action(P: object, R: object, terminal: ArrayLike | None) -> _Read:
    matrices = _each_action("P", P)
    shapes = sorted({matrix.shape for matrix in matrices})
    if len(shapes) != 1 or len(shapes[0]) != 2 or not 0 < shapes[0][0] == shapes[0][1]:
        raise _misshapen(getattr(P, "shape", tuple(shapes)), "pymdptoolbox")
    states, actions = shape = shapes[0][0], len(matrices)
    checks.table_size(*shape)
    tables = [_table(matrix) for matrix in matrices]
    stacked = _Table(
        np.append(0, np.concatenate([np.diff(table.indptr) for table in tables]).cumsum()),
        np.concatenate([table.column for table in tables]),
        np.concatenate([table.value for table in tables]),
    )
    pairs = np.tile(np.arange(states), actions), np.arange(actions).repeat(states)
    parts = _each_action("R", R, most=actions + 1)
    if len(parts) == actions and all(part.shape == shapes[0] for part in parts):
        paid = np.concatenate([_at_outcomes(*both) for both in zip(parts, tables, strict=True)])
        return _Read(shape, stacked, pairs, reward=paid)
    given = _matrix("R", R)
    if given.shape not in ((states,), shape):
        raise ProblemError(
            f"R must have the shape {(states,)}, {shape} or {(actions, states, states)}, not {given.shape}."
        )
    reward = _dense(given)
    if reward.ndim == 1:
        _refuse_unpaid(np.ma.filled(reward, 0.0), flags("terminal", terminal, (states,), False))
    return _Read(shape, stacked, pairs, reward[pairs[0]] if reward.ndim == 1 else reward[pairs])


def _refuse_unpaid(reward: np.ndarray, terminal: np.ndarray) -> None:
    """A terminal state pays nothing. Only 0, or the reward that every state has, can be meant that way."""
    prizes = terminal & (reward != 0)
    if prizes.any() and (reward != reward[0]).any():
        state = int(prizes.argmax())
        raise ProblemError(
            f"R gives the terminal state {state} the reward {reward[state]:g}, which would never be paid, "
            "since nothing is done there. To pay it on arrival, give R the shape (A, S, S), with "
            f"R[:, :, {state}] += {reward[state]:g}. To pay nothing, set R[{state}] = 0."
        )


def _by_pairs(P: object, R: object, pairs: tuple[ArrayLike, ArrayLike]) -> _Read:
    moves, paid = _matrix("P", P), _matrix("R", R)
    indices = [_matrix("pairs", part) for part in pairs] if np.iterable(pairs) else []
    if moves.ndim != 2 or 0 in moves.shape or [part.shape for part in indices] != [moves.shape[:1]] * 2:
        raise _misshapen(moves.shape, "quantecon")
    if paid.shape != moves.shape[:1]:
        raise ProblemError(
            f"R must have the shape {moves.shape[:1]}, one entry for each pair, not {paid.shape}."
        )
    check_size(max(moves.shape), 0)
    states = moves.shape[1]
    for part, limit in zip(indices, (states, checks.MAX_PAIRS), strict=True):
        if not (part.min() >= 0 and part.max() < limit) or (part.dtype.kind == "f" and (part % 1).any()):
            raise ProblemError(f"pairs must hold whole numbers from 0, with states below {states:,}.")
    state, action = (part if part.dtype.kind == "i" else part.astype(np.int32) for part in indices)
    return _Read((states, int(action.max()) + 1), _table(moves), (state, action), _dense(paid))
