"""Q-learning without tabrl: in C, in JAX and as a NumPy loop."""

import ctypes
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.common import GAMMA, SETTINGS

ALPHA, EPSILON = SETTINGS["alpha"], SETTINGS["epsilon"]
NO_LIMIT = 2**31 - 1


@cache
def library(name):
    with tempfile.TemporaryDirectory() as folder:
        built, source = Path(folder, f"{name}.so"), Path(__file__).with_name(f"{name}.c")
        flags = ["-O3", "-march=native", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, source, "-o", built, "-lm"], check=True)
        return ctypes.CDLL(str(built))


def _arrays(mdp):
    first = mdp.dense_indptr.astype(np.int32)
    counts, running = np.diff(first), np.cumsum(mdp.probability)
    cumulative = running - np.repeat(np.append(0, running)[first[:-1]], counts)
    reward = np.repeat(mdp.reward.ravel(), counts) if mdp.outcome_reward is None else mdp.outcome_reward
    ends = mdp.successor == mdp.states.size
    # The baseline starts uniformly, so likelier states are listed more often.
    starts = np.repeat(
        np.arange(mdp.states.size), np.rint(mdp.start / mdp.start[mdp.start > 0].min()).astype(int)
    )
    return (
        first,
        cumulative,
        np.where(ends, 0, mdp.successor).astype(np.int32),
        reward,
        ends,
        starts.astype(np.int32),
    )


def in_c(mdp):
    """A function `(steps, seeds) -> q`. The tables are built beforehand, and are not timed."""
    *table, starts = _arrays(mdp)
    q, run = np.zeros(mdp.reward.shape), library("qlearning").qlearning
    *table, start, values = (array.ctypes.data_as(ctypes.c_void_p) for array in (*table, starts, q))
    problem = q.shape[1], *table, len(starts), start, mdp.time_limit or NO_LIMIT
    settings = [ctypes.c_double(number) for number in (ALPHA, GAMMA, EPSILON)]

    def learn(steps, seeds=(0,)):
        for seed in seeds:
            q.fill(0)
            run(*problem, ctypes.c_int64(steps), *settings, ctypes.c_uint64(seed), values)
        return q

    return learn


def in_jax(mdp, steps, seeds):
    """A compiled function that makes all the runs by `vmap` over a `scan`, or None without JAX."""
    try:
        import jax
        import jax.numpy as jnp
    except ImportError:
        return None
    first, cumulative, successor, reward, ends, starts = _arrays(mdp)
    places = np.minimum(first[:-1, None] + np.arange(np.diff(first).max()), first[1:, None] - 1)
    cumulative, successor, reward, ends = (
        jnp.asarray(a[places]) for a in (cumulative, successor, reward, ends)
    )
    starts, actions, limit = jnp.asarray(starts), mdp.actions.size, mdp.time_limit or NO_LIMIT

    def step(carry, draws):
        q, state, age = carry
        tied = jnp.cumsum(q[state] == q[state].max())
        greedy = jnp.argmax(tied > draws[1] * tied[-1])
        action = jnp.where(draws[0] < EPSILON, (draws[1] * actions).astype(int), greedy)
        pair = state * actions + action
        k = jnp.minimum((cumulative[pair] <= draws[2]).sum(), places.shape[1] - 1)
        target = reward[pair, k] + GAMMA * q[successor[pair, k]].max() * ~ends[pair, k]
        q = q.at[state, action].add(ALPHA * (target - q[state, action]))
        over = ends[pair, k] | (age + 1 >= limit)
        start = starts[(draws[3] * len(starts)).astype(int)]
        return (q, jnp.where(over, start, successor[pair, k]), jnp.where(over, 0, age + 1)), None

    def run(key):
        carry = jnp.zeros(mdp.reward.shape), starts[0], jnp.int32(0)
        return jax.lax.scan(step, carry, jax.random.uniform(key, (steps, 4)))[0][0]

    keys, runs = jax.random.split(jax.random.key(0), seeds), jax.jit(jax.vmap(run))
    runs(keys).block_until_ready()
    return lambda: runs(keys).block_until_ready()


def in_numpy(step, reset, states, actions, steps):
    """The loop that people write around their own step function."""
    rng, q = np.random.default_rng(0), np.zeros((*states, actions))
    state = reset(rng)
    for _ in range(steps):
        values = q[state]
        explores = rng.random() < EPSILON
        action = int(
            rng.integers(actions) if explores else rng.choice(np.flatnonzero(values == values.max()))
        )
        reached, reward, terminated = step(state, action, rng)
        values[action] += ALPHA * (reward + (0 if terminated else GAMMA * q[reached].max()) - values[action])
        state = reset(rng) if terminated else reached
    return q
