"""Pricing algorithms learn to collude, after Calvano, Calzolari, Denicolò and Pastorello (AER, 2020)."""

import argparse

import matplotlib.pyplot as plt

import tabrl

STABLE, PERIODS = 100_000, 10
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("runs", nargs="*", type=int, default=[1000, 200, 60], help="with 2, 3, 4, ... firms")


def basics(result):
    return {"learning_steps": result.steps - STABLE}  # the paper leaves the quiet steps out


def in_depth(result):
    length, gaps, values = len(result.cycle()), result.gaps(), result.values()
    found = basics(result) | {
        "cycle_of_1": length == 1,
        "cycle_of_2": length == 2,
        "longer_cycle": length > 2,
    }
    found |= {
        "one_period_equilibrium": not result.one_period_gains().any(),
        "full_equilibrium": not gaps.any(),
    }
    found["value_forgone"] = (gaps / (values + gaps)).mean()
    # Each firm deviates in turn. The tables have a row for each period and firm.
    first, second = (
        result.impulse_response(firm, periods=PERIODS)["action"].to_numpy().reshape(-1, 2) for firm in (0, 1)
    )
    for period, (own, other) in enumerate((first + second[:, ::-1]) / 2):
        found |= {f"deviator_{period}": own, f"rival_{period}": other}
    return found


for firms, runs in enumerate(parser.parse_args().runs, start=2):
    market = tabrl.PricingMarket(firms)
    measure = in_depth if firms == 2 else basics
    found = tabrl.sweep(
        market, [market.agent()], seeds=runs, stable=STABLE, steps=1e9, points=1, measure=measure
    )
    table = found.runs()
    print(f"\n{firms} firms, {runs:,} runs: mean (s.d.)")
    for name in (name for name in found.measures if not name.startswith(("deviator", "rival"))):
        print(f"  {name:24}{table[name].mean():,.3f} ({table[name].std() or 0:,.3f})")
    if firms == 2:
        for who in ("deviator", "rival"):
            prices = [table[f"{who}_{period}"].mean() for period in range(PERIODS + 1)]
            print(f"  {who + ' prices':24}" + ", ".join(f"{price:.3f}" for price in prices))
            plt.plot(prices, marker="o", label=who)
        plt.axhline(market.monopoly_price, color="grey", label="monopoly")
        plt.axhline(market.nash_price, color="grey", linestyle=":", label="Nash")
        plt.gca().set(
            xlabel="period", ylabel="mean price", title="One firm is forced to undercut in period 1"
        )
        plt.legend(loc="center right")
        plt.savefig("collusion.png", dpi=110)
