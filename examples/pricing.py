"""A pricing simulator of your own, compiled into the learning loop."""

import tabrl

SEATS, DAYS = 10, 30
PRICES = (50, 100, 150, 200, 250, 300)


def step(state, action, rng):
    seats, day = state
    sold = rng.random() < 1 - PRICES[action] / (200 + 5 * day)
    return (seats - sold, day + 1), PRICES[action] * sold, seats - sold == 0 or day + 1 == DAYS


def reset(rng):
    return SEATS, 0


flight = tabrl.Simulator(
    step, reset, states=(SEATS + 1, DAYS + 1), actions=len(PRICES), gamma=1, name="Flight"
)

if __name__ == "__main__":
    result = tabrl.learn(flight, tabrl.QLearning(), steps=20_000_000, seed=0)
    print("Opening price:", PRICES[result.policy((SEATS, 0))])
    print("Revenue per flight:", tabrl.evaluate(flight, result.policy, seed=0))
    print("At a fixed price of 150:", tabrl.evaluate(flight, lambda state: 2, seed=0))
    tabrl.plot(result, "pricing.png")
