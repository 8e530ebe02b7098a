"""Models from transition matrices, dense or sparse."""

from typing import Any, NamedTuple

import numpy as np

from tabrl import checks
from tabrl.errors import ProblemError, SettingError
from tabrl.problems.mdp.assembly import assemble, flags, numbers
from tabrl.problems.mdp.model import MDP
from tabrl.problems.spaces.labels import Range

_SHAPES = {
    "tabrl": "dense (S, A, S) or sparse (S*A, S)",
    "pymdptoolbox": "one (S, S) matrix for each action",
    "quantecon": "(S, A, S), or (L, S) with pairs=(s_indices, a_indices) of length L",
}


class _Table(NamedTuple):
    """A matrix's non-zeros, row by row."""

    first: np.ndarray
    column: np.ndarray
    value: np.ndarray
    width: int

    def rows(self) -> np.ndarray:
        return np.arange(len(self.first) - 1).repeat(np.diff(self.first))

    def placed(self, places: np.ndarray, height: int) -> "_Table":
        """Row i moved to row `places[i]` of `height`."""
        counts = np.zeros(height, np.int64)
        counts[places] = np.diff(self.first)
        first = np.append(0, counts.cumsum())
        if (np.diff(places) > 0).all():
            return self._replace(first=first)
        order = places.repeat(np.diff(self.first)).argsort(kind="stable")
        return _Table(first, self.column[order], self.value[order], self.width)


def from_arrays(
    P: Any, R: Any, start: Any, terminal: Any, legal: Any, layout: str, pairs: Any, about: dict[str, Any]
) -> MDP:
    checks.choice("layout", layout, _SHAPES)
    if pairs is not None:
        if layout == "pymdptoolbox":
            raise SettingError("pairs belongs to layout='quantecon'.")
        table, reward = _by_pairs(P, R, pairs)
    elif layout == "pymdptoolbox":
        table, reward = _by_action(P, R)
    else:
        table, reward = _by_state(P, R, layout)
    shape = (table.width, (len(table.first) - 1) // table.width)
    if (layout == "quantecon" or pairs is not None) and reward.ndim == 2:
        legal = flags("legal", legal, shape, True) & (reward != -np.inf)
    return assemble(
        Range(shape[0]),
        Range(shape[1]),
        first=table.first,
        landing=table.column,
        probability=table.value,
        reward=reward,
        legal=legal,
        terminal=terminal,
        start=start,
        **about,
    )


def _is_sparse(matrix: Any) -> bool:
    return hasattr(matrix, "tocsr")  # asking SciPy would mean importing it


def _matrix(name: str, given: Any) -> Any:
    if _is_sparse(given) or (isinstance(given, np.ndarray) and given.dtype.kind in "fiub"):
        return given if _is_sparse(given) else np.asarray(given)
    return numbers(name, given)


def _table(matrix: Any) -> _Table:
    if _is_sparse(matrix):
        matrix = matrix.tocsr()
        used = matrix.indptr[-1]
        return _Table(matrix.indptr, matrix.indices[:used], matrix.data[:used], matrix.shape[1])
    matrix = matrix.reshape(-1, matrix.shape[-1])
    filled = matrix != 0
    columns = np.broadcast_to(np.arange(matrix.shape[1], dtype=np.uint32), matrix.shape)
    return _Table(np.append(0, filled.sum(axis=1).cumsum()), columns[filled], matrix[filled], matrix.shape[1])


def _at_outcomes(rewards: Any, table: _Table) -> np.ndarray:
    rewards = rewards.tocsr() if _is_sparse(rewards) else rewards.reshape(-1, table.width)
    return numbers("R", rewards[table.rows(), table.column]).ravel()


def _dense(given: Any) -> np.ndarray:
    return numbers("R", given.toarray() if _is_sparse(given) else given)


def _misshapen(shape: Any, layout: str) -> ProblemError:
    transposed = layout == "tabrl" and len(shape) == 3 and shape[1] == shape[2]
    hint = " For (A, S, S), pass layout='pymdptoolbox'." if transposed else ""
    return ProblemError(f"P must be {_SHAPES[layout]}, but its shape is {shape}.{hint}")


def _by_state(P: Any, R: Any, layout: str) -> tuple[_Table, np.ndarray]:
    if isinstance(P, list | tuple) and any(map(_is_sparse, P)):
        raise ProblemError("For one sparse matrix per action, pass layout='pymdptoolbox'.")
    P, R = _matrix("P", P), _matrix("R", R)
    if 0 in P.shape or not (
        (P.ndim == 3 and P.shape[0] == P.shape[2] and not _is_sparse(P))
        or (P.ndim == 2 and P.shape[0] % P.shape[1] == 0 and _is_sparse(P))
    ):
        raise _misshapen(P.shape, layout)
    states = P.shape[-1]
    actions = P.shape[1] if P.ndim == 3 else P.shape[0] // states
    checks.table_size(states, actions)
    table = _table(P)
    if R.shape == (states, actions):
        return table, _dense(R)
    if R.shape in ((states, actions, states), P.shape):
        return table, _at_outcomes(R, table)
    raise ProblemError(
        f"R must have the shape {(states, actions)} or {(states, actions, states)} to match P, not {R.shape}."
    )


def _by_action(P: Any, R: Any) -> tuple[_Table, np.ndarray]:
    matrices = [_matrix("P", matrix) for matrix in P] if np.iterable(P) and not _is_sparse(P) else []
    shapes = sorted({matrix.shape for matrix in matrices})
    if len(shapes) != 1 or len(shapes[0]) != 2 or not 0 < shapes[0][0] == shapes[0][1]:
        raise _misshapen(getattr(P, "shape", shapes), "pymdptoolbox")
    states, actions = shapes[0][0], len(matrices)
    checks.table_size(states, actions)
    tables = [_table(matrix) for matrix in matrices]
    places = np.arange(states * actions).reshape(states, actions).T.ravel()
    stacked = _Table(
        np.append(0, np.concatenate([np.diff(table.first) for table in tables]).cumsum()),
        np.concatenate([table.column for table in tables]),
        np.concatenate([table.value for table in tables]),
        states,
    )
    table = stacked.placed(places, len(places))
    listed = np.iterable(R) and not _is_sparse(R) and len(list(R)) == actions
    if listed and all(_matrix("R", matrix).shape == shapes[0] for matrix in R):
        paid = np.concatenate([_at_outcomes(_matrix("R", r), t) for r, t in zip(R, tables, strict=True)])
        return table, stacked._replace(value=paid).placed(places, len(places)).value
    reward = _dense(R)
    if reward.shape not in ((states,), (states, actions)):
        raise ProblemError(
            f"R must have the shape {(states,)}, {(states, actions)} or {(actions, states, states)}, "
            f"not {reward.shape}."
        )
    return table, np.broadcast_to(reward.reshape(states, -1), (states, actions))


def _by_pairs(P: Any, R: Any, pairs: Any) -> tuple[_Table, np.ndarray]:
    P, R, indices = _matrix("P", P), numbers("R", R), numbers("pairs", pairs)
    if P.ndim != 2 or 0 in P.shape or indices.shape != (2, P.shape[0]):
        raise _misshapen(P.shape, "quantecon")
    if R.shape != P.shape[:1]:
        raise ProblemError(f"R must have the shape {P.shape[:1]}, one entry for each pair, not {R.shape}.")
    states = P.shape[1]
    whole = np.isfinite(indices) & (indices >= 0) & (indices == np.floor(indices))
    if not whole.all() or indices[0].max() >= states:
        raise ProblemError(f"pairs must hold whole numbers from 0, with states below {states:,}.")
    actions = int(indices[1].max()) + 1
    checks.table_size(states, actions)
    places = (indices[0] * actions + indices[1]).astype(np.int64)
    if (listings := np.bincount(places)).max() > 1:
        state, action = divmod(int(listings.argmax()), actions)
        raise ProblemError(f"State {state}, action {action} is listed more than once in pairs.")
    reward = np.full(states * actions, -np.inf)
    reward[places] = R
    return _table(P).placed(places, len(reward)), reward.reshape(states, actions)
