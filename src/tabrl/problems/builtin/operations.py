"""Problems of running a business."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tabrl import checks
from tabrl.errors import SettingError
from tabrl.problems.mdp.assembly import Event
from tabrl.problems.mdp.model import MDP
from tabrl.problems.spaces.labels import Product, Range


class Flight(NamedTuple):
    seats: int
    period: int


def airline(
    seats: int = 10,
    periods: int = 30,
    prices: Sequence[float] = (50, 100, 150, 200, 250, 300),
    gamma: float = 1.0,
) -> MDP:
    """Price a flight's seats as departure nears.

    A state is (seats left, period t). One customer a period buys with probability 1 − price / (200 + 5t).
    """
    seats, periods = checks.count("seats", seats), checks.count("periods", periods)
    prices = list(prices) if isinstance(prices, Iterable) else [prices]
    for price in prices:
        checks.number("price", price, 0)

    def events(flight: Flight, price: float) -> Iterator[Event]:
        buys = max(0.0, 1 - price / (200 + 5 * flight.period))
        departs = flight.period + 1 == periods
        yield buys, Flight(flight.seats - 1, flight.period + 1), price, departs or flight.seats == 1
        yield 1 - buys, Flight(flight.seats, flight.period + 1), 0.0, departs

    return MDP.from_events(Flight(seats, 0), lambda _: prices, events, name="airline", gamma=gamma)


def forest(
    size: int = 3, wait_reward: float = 4.0, cut_reward: float = 2.0, fire: float = 0.1, gamma: float = 0.9
) -> MDP:
    """Let a forest grow or cut it, under the risk of fire (pymdptoolbox's example).

    The state is its age. At the oldest, waiting pays `wait_reward` and cutting `cut_reward`. Cutting earlier
    pays 1, except at age 0.
    """
    oldest, fire = checks.count("size", size, 2) - 1, checks.number("fire", fire, 0, 1)

    def events(age: int, action: str) -> list[Event]:
        if action == "cut":
            return [(1.0, 0, cut_reward if age == oldest else float(age > 0), False)]
        reward = wait_reward if age == oldest else 0.0
        return [(fire, 0, reward, False), (1 - fire, min(age + 1, oldest), reward, False)]

    return MDP.from_events(
        0, lambda _: ["wait", "cut"], events, states=range(size), name="forest", gamma=gamma
    )


def inventory(
    capacity: int = 20,
    demand: float = 4.0,
    price: float = 5.0,
    unit_cost: float = 2.0,
    order_cost: float = 6.0,
    holding_cost: float = 0.3,
    gamma: float = 0.99,
) -> MDP:
    """Restock a shop against Poisson demand, with a fixed cost for each order.

    The state is the stock, and the action an order, which arrives at once. Unmet demand is lost, and each
    unit left at the end of the day costs `holding_cost`. It never ends.
    """
    capacity, demand = checks.count("capacity", capacity, high=300), checks.number("demand", demand, 0)
    price, unit_cost = checks.number("price", price), checks.number("unit_cost", unit_cost)
    order_cost, holding_cost = (
        checks.number("order_cost", order_cost),
        checks.number("holding_cost", holding_cost),
    )
    sales = [_poisson(demand, shelf).tolist() for shelf in range(capacity + 1)]

    def events(stock: int, order: int) -> Iterator[Event]:
        shelf, cost = stock + order, unit_cost * order + order_cost * (order > 0)
        for sold, chance in enumerate(sales[shelf]):
            yield chance, shelf - sold, price * sold - cost - holding_cost * (shelf - sold), False

    return MDP.from_events(
        0, lambda stock: range(capacity - stock + 1), events, name="inventory", gamma=gamma
    )


def car_rental(
    cars: int = 20,
    most_moved: int = 5,
    requests: tuple[float, float] = (3, 4),
    returns: tuple[float, float] = (3, 2),
    rent: float = 10.0,
    move_cost: float = 2.0,
    gamma: float = 0.9,
) -> MDP:
    """Move cars overnight between two sites: Jack's car rental (Sutton & Barto's Example 4.2).

    A state is the cars at each site, and an action the number moved from the first to the second. `requests`
    and `returns` are each site's Poisson means, whose tails are kept in full. Rewards are expected ones.
    """
    cars, most_moved = checks.count("cars", cars, high=50), checks.count("most_moved", most_moved, 0, 50)
    rent, move_cost = checks.number("rent", rent), checks.number("move_cost", move_cost)
    if np.shape(requests) != (2,) or np.shape(returns) != (2,):
        raise SettingError("requests and returns must each be two means, one for each site.")
    (evening_a, rented_a), (evening_b, rented_b) = (
        _site(cars, checks.number("requests", out, 0), checks.number("returns", back, 0))
        for out, back in zip(requests, returns, strict=True)
    )
    a, b, moved = np.meshgrid(*[range(cars + 1)] * 2, range(-most_moved, most_moved + 1), indexing="ij")
    legal = (moved <= a) & (-moved <= b)
    a, b = (a - moved).clip(0, cars), (b + moved).clip(0, cars)
    size = (cars + 1) ** 2
    mdp = MDP.from_arrays(
        (evening_a[a][..., :, None] * evening_b[b][..., None, :]).reshape(size, -1, size),
        (rent * (rented_a[a] + rented_b[b]) - move_cost * abs(moved)).reshape(size, -1),
        legal=legal.reshape(size, -1),
        name="car-rental",
        gamma=gamma,
    )
    return replace(mdp, states=Product([Range(cars + 1)] * 2), actions=Range(2 * most_moved + 1, -most_moved))


def _site(cars: int, requests: float, returns: float) -> tuple[np.ndarray, np.ndarray]:
    """For each number of cars in the morning, the chances of each in the evening, and the mean rented."""
    evening, rented = np.zeros((cars + 1, cars + 1)), np.zeros(cars + 1)
    for morning in range(cars + 1):
        for out, chance in enumerate(_poisson(requests, morning)):
            evening[morning, morning - out :] += chance * _poisson(returns, cars - morning + out)
            rented[morning] += chance * out
    return evening, rented


def _poisson(mean: float, most: int) -> np.ndarray:
    """The chances of 0 to `most`, which also takes all that lies beyond."""
    chances = np.append(math.exp(-mean), mean / np.arange(1, most + 1)).cumprod()
    chances[-1] = max(1 - chances[:-1].sum(), 0.0)
    return chances
