"""64 seeds of Q-learning through `tabrl.sweep`, beside the C loop, JAX and a NumPy loop"""

from functools import partial
from statistics import geometric_mean

import tabrl
from benchmarks import peers
from benchmarks.common import GAMMA, SETTINGS, built_in, environments, header, row, seconds

SEEDS, STEPS, JAX_STEPS = 64, 1_000_000, 20_000
AGENT = tabrl.QLearning(**SETTINGS)


def swept(problem, seeds=SEEDS, steps=STEPS, workers=1):
    return lambda: tabrl.sweep(
        problem, [AGENT], seeds=seeds, gamma=GAMMA, steps=steps, workers=workers
    ).to_frame()


def sell(state, action, rng):
    seats, t = state
    price = 50 * (action + 1)
    sold = rng.random() < 1 - price / (200 + 5 * t)
    return (seats - sold, t + 1), price * sold, t == 29 or seats - sold == 0


def open_sales(rng):
    return 10, 0


def main():
    models = {name: tabrl.MDP.from_gymnasium(env) for name, env in environments().items()} | built_in()
    swept("FrozenLake-v1", 1)()
    header("Problem", "Actions", "C, M steps/s", "tabrl, one core", "× C", "Two cores ÷ one", "JAX vmap")
    ratios = []
    for name, mdp in models.items():
        works = partial(peers.in_c(mdp), STEPS, range(SEEDS)), swept(mdp), swept(mdp, workers=2)
        c, one, two = seconds(*works, repeats=2)
        jax = peers.in_jax(mdp, JAX_STEPS, SEEDS)
        jax_rate = round(SEEDS * JAX_STEPS / seconds(jax, repeats=1)[0] / 1e6) if jax else "not installed"
        ratios.append((c / one, one / two))
        row(
            name, mdp.actions.size, *(round(SEEDS * STEPS / t / 1e6) for t in (c, one)), *ratios[-1], jax_rate
        )
    row("**Geometric mean**", "", "", "", *map(geometric_mean, zip(*ratios, strict=True)), "")

    print()
    header("Problem", "10,000 runs of 1,000 steps, s", "4 runs of 2.5 million, s", "Ratio", "Short runs, × C")
    for name in ("FrozenLake 4×4", "FrozenLake 8×8", "Taxi", "Cliff", "Airline"):
        mdp = models[name]
        works = (
            swept(mdp, 10_000, 1000),
            swept(mdp, 4, 2_500_000),
            partial(peers.in_c(mdp), 1000, range(10_000)),
        )
        short, long, c = seconds(*works)
        row(name, f"{short:.3f}", f"{long:.3f}", short / long, c / short)

    print()
    simulator = tabrl.Simulator(sell, open_sales, states=(11, 31), actions=6)
    run = partial(tabrl.learn, simulator, AGENT, gamma=GAMMA, steps=10_000_000, seed=0)
    plain, ours = seconds(partial(peers.in_numpy, sell, open_sales, (11, 31), 6, 50_000), run)
    header("Simulator", "NumPy loop, steps/s", "tabrl", "Ratio")
    row(
        "Airline pricing",
        f"{50_000 / plain:,.0f}",
        f"{1e7 / ours:,.0f}",
        round(1e7 / ours / (50_000 / plain)),
    )
