"""Several learners in the one loop."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import tabrl
from tabrl import Game, QLearning, Sarsa, TabrlError

DILEMMA = [[(3, 3), (0, 5)], [(5, 0), (1, 1)]]


@pytest.mark.bounds
def test_each_player_updates_as_by_hand():
    """Greedy play from untied values leaves nothing to chance but the first state."""
    rng, counts = np.random.default_rng(0), (2, 3)
    payoffs, tables = rng.normal(size=(*counts, 2)), [rng.normal(size=(6, count)) for count in counts]
    alphas, gammas = (0.5, 0.25), (0.9, 0.6)
    agents = [QLearning(alpha=alpha, epsilon=0, initial=q) for alpha, q in zip(alphas, tables, strict=True)]
    game = Game.repeated(payoffs)
    state = int(tabrl.learn(game, agents, steps=1, seed=3).players[0].visits.any(axis=1).argmax())
    for _ in range(200):
        actions = tuple(int(q[state].argmax()) for q in tables)
        reached = actions[0] * 3 + actions[1]
        for i, q in enumerate(tables):
            q[state, actions[i]] += alphas[i] * (
                payoffs[actions][i] + gammas[i] * q[reached].max() - q[state, actions[i]]
            )
        state = reached
    result = tabrl.learn(game, agents, gamma=gammas, steps=200, seed=3)
    assert result.last_state == state
    for learned, q in zip(result.players, tables, strict=True):
        assert learned.q == pytest.approx(q)


def test_players_explore_independently():
    result = tabrl.learn(
        Game.repeated(np.zeros((3, 3, 2))), QLearning(alpha=0.1, epsilon=1), steps=90_000, seed=0
    )
    assert result.players[0].visits.sum(axis=1) == pytest.approx([10_000] * 9, abs=400)


def relay():
    """Player 0 moves twice, then player 1, then player 0 ends it. Every move pays both."""

    def events(state, _):
        yield 1.0, state + 1, (2**state, 10 * 2**state), state == 3

    return Game.from_events(0, lambda state: ["go"], events, players=2, turn=[0, 0, 1, 0].__getitem__)


@pytest.mark.bounds
def test_a_transition_runs_from_one_own_move_to_the_next():
    first, second = tabrl.learn(
        relay(), [QLearning(alpha=1, epsilon=0), Sarsa(alpha=1, epsilon=0)], gamma=0.5, episodes=5
    ).players
    assert first.q[:4, 0].tolist() == [1 + 0.5 * (6 + 0.5 * 8), 2 + 4 + 0.5 * 8, 0, 8]
    assert second.q[:4, 0].tolist() == [0, 0, 40 + 80, 0]
    assert first.visits[:4, 0].tolist() == [5, 5, 0, 5] and first.steps == 20
    assert (first.curve["mean_return"][-1], second.curve["mean_return"][-1]) == (15, 150)


def take(state, action, rng):
    stones, player = state
    left = stones - action - 1
    won = (1 - 2 * player) * (left == 0)
    return (left, 1 - player), (won, -1.0 * won), left == 0


def stones(**settings):
    """Take one or two of ten. Whoever leaves a multiple of three wins."""
    rules = {"turn": lambda state: state[1], "legal": lambda state, action: action < state[0]}
    return Game(take, lambda rng: (10, 0), players=2, states=(11, 2), actions=2, gamma=1, **rules | settings)


def test_a_step_function_with_turns():
    compiled, plain = (tabrl.learn(stones(compile=how), steps=20_000, seed=1) for how in (True, False))
    assert all(np.array_equal(a.q, b.q) for a, b in zip(compiled.players, plain.players, strict=True))
    assert compiled.players[1].q_value((2, 1), 0) < 0  # the loser learns from the winner's move
    assert compiled.gaps().tolist() == [0, 0] and compiled.values().tolist() == [1, -1]
    assert [tabrl.solve(stones()).value((left, 0)) for left in (10, 6, 5)] == [1, -1, 1]
    # Ten stones go in seven moves, of which the winner makes four and the loser three.
    scores = tabrl.evaluate(stones(), compiled, gamma=0.5, episodes=10)
    assert [score.value for score in scores] == [0.5**3, -(0.5**2)]
    uniform = replace(compiled.players[0], policy=stones().policy("uniform", 0))
    for how in (True, False):
        faced = stones(compile=how).against(["uniform", None], 1)
        expected = replace(compiled, players=[uniform, compiled.players[1]]).values()[1]
        assert tabrl.evaluate(faced, compiled.players[1], episodes=4000, seed=0).value == pytest.approx(
            expected, abs=0.03
        )


def drift(state, action, rng):
    reached = (state + action + rng.integers(2)) % 5
    return reached, rng.normal() + reached, reached == 4


def test_one_player_is_the_ordinary_run():
    def step(state, actions, rng):
        reached, reward, ended = drift(state, actions[0], rng)
        return reached, (reward,), ended

    def events(state, action):
        for luck, chance in enumerate([0.3, 0.7]):
            yield chance, (state + action + luck) % 5, state * luck + 1.0, state + action + luck == 4

    def joint(state, actions):
        return [(p, reached, (reward,), ended) for p, reached, reward, ended in events(state, actions[0])]

    sizes = {"states": 5, "actions": 3, "time_limit": 7, "compile": False}
    for problem, game in [
        (tabrl.Simulator(drift, lambda rng: 0, **sizes), Game(step, lambda rng: 0, players=1, **sizes)),
        (
            tabrl.MDP.from_events(0, lambda s: range(3), events),
            Game.from_events(0, lambda s: range(3), joint, players=1),
        ),
    ]:
        alone, seated = (tabrl.learn(one, QLearning(), steps=3000, seed=4) for one in (problem, game))
        assert np.array_equal(alone.q, seated.players[0].q) and alone.episodes == seated.episodes


def test_simultaneous_steps_with_unlike_actions():
    def step(state, actions, rng):
        number, (left, right) = actions
        return 0, np.array([number + left, number * right - left]), True

    game = Game(step, lambda rng: 0, players=2, states=1, actions=[4, (2, 3)])
    result = tabrl.learn(game, steps=20_000, seed=0)
    assert [policy(0) for policy in result.policies] == [3, (0, 2)] and result.values().tolist() == [3, 6]


@pytest.mark.bounds
def test_private_views():
    """One player sees the coin, and the other only what the first one says."""

    def events(state, action):
        coin, word = state
        yield (
            (1.0, (coin, action), (0, 0), False)
            if word is None
            else (1.0, "over", (action == coin,) * 2, True)
        )

    start = {(0, None): 0.5, (1, None): 0.5}
    game = Game.from_events(
        start, lambda state: [0, 1], events, players=2, turn=lambda s: int(s[1] is not None)
    )
    result = tabrl.learn(
        game.observed([None, lambda state: state[1]]),
        [lambda state: 1 - state[0], None],
        steps=10_000,
        seed=0,
    )
    assert [result.players[1].policy(word) for word in (0, 1)] == [1, 0] and result.values().tolist() == [
        1,
        1,
    ]
    blind = game.observed(lambda state: "nothing")
    assert [score.value for score in tabrl.evaluate(blind, {"nothing": 0})] == [0.5, 0.5]
    with pytest.raises(TabrlError, match="legal actions differ"):
        tabrl.make("tic-tac-toe").observed(lambda board: board[0])


@pytest.mark.parametrize("name", ["tic-tac-toe", "nim"])
def test_self_play_ends_unexploitable(name):
    assert tabrl.learn(name, steps=2e6, seed=0).gaps().tolist() == [0, 0]


def test_it_says_whether_the_learners_converged():
    agent, pennies = QLearning(alpha=0.1, epsilon=0.1), [[(1, -1), (-1, 1)], [(-1, 1), (1, -1)]]
    restless = tabrl.learn(Game.repeated(pennies), agent, stable=5000, steps=100_000, seed=0)
    assert not restless.converged and restless.steps == 100_000 and restless.details["stopped_by"] == "steps"
    settled = tabrl.learn(Game.repeated(DILEMMA), agent, gamma=0, stable=5000, seed=0)
    assert settled.converged and settled.quiet_steps == 5000 and settled.cycle() == [(1, 1)]


@pytest.mark.parametrize(
    ("game", "lineup"),
    [("nim", None), ("prisoners-dilemma", ["q-learning", "always-defect"]), (stones(compile=False), None)],
)
def test_saving_and_continuing(game, lineup, tmp_path):
    whole, part = (tabrl.learn(game, lineup, steps=steps, seed=2) for steps in (2001, 1001))
    part.save(tmp_path / "part.npz")
    assert tabrl.load(tmp_path / "part.npz").to_frame().equals(part.to_frame())
    if isinstance(game, str):
        assert tabrl.load(tmp_path / "part.npz").summary() == part.summary()
    rest = tabrl.learn(game, resume=tmp_path / "part.npz", steps=1000)
    assert rest.summary()["players"][1]["method"] == whole.players[1].method
    assert all(np.array_equal(a.v, b.v) for a, b in zip(whole.players, rest.players, strict=True))
    with pytest.raises(TabrlError, match="continue"):
        tabrl.learn(game, ["sarsa", None], resume=part)
    with pytest.raises(TabrlError, match="continue"):
        tabrl.learn(game, [None, "uniform"], resume=part)


def test_a_file_of_format_2_opens_and_continues():
    path = Path(__file__).parents[1] / "product/saved/version-2/game.npz"
    saved = tabrl.load(path)
    assert saved.players[1].policy((2, 1, 1)) == (0, 1) and saved.gaps().tolist() == [0, 0]
    assert tabrl.learn(saved.game, resume=path, steps=10).steps == 2010


def stepping(step, compile=False, **settings):
    game = Game(step, lambda rng: 0, players=2, states=2, actions=2, compile=compile, **settings)
    return lambda: tabrl.learn(game, steps=10, gamma=1 if "turn" in settings else 0.9)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Game.repeated(np.zeros((2, 2))), None),
        (lambda: Game.repeated(np.zeros((2, 2, 3))), r"shape \(2, 2, 3\)"),
        (lambda: Game.repeated([[1, 2], [3]]), "rectangular"),
        (lambda: Game.repeated([[(0, np.nan)]]), r"payoffs\[0, 0, 1\] is nan"),
        (lambda: Game.repeated(DILEMMA, memory=10**9), "shorter memory"),
        (lambda: Game.repeated(DILEMMA, memory=14), "limit"),
        (lambda: Game.repeated(DILEMMA, memory=-1), "memory"),
        (lambda: Game.repeated(DILEMMA, actions=["C"]), "distinct names"),
        (lambda: tabrl.PricingMarket(firms=9), "too large"),
        (lambda: tabrl.learn("nim", ["q-learning"] * 3), "2 agents or policies, not 3"),
        (lambda: tabrl.learn("nim", "minimx"), "fixed policy: uniform, minimax"),
        (lambda: tabrl.learn("auction", episodes=5), "never ends"),
        (lambda: tabrl.evaluate("tic-tac-toe", lambda board: 0), "illegal"),
        (lambda: tabrl.evaluate("nim", ["uniform", None]), "Player 1 needs a policy"),
        (lambda: tabrl.evaluate(Game.repeated(DILEMMA), "uniform"), "never ends"),
        (lambda: tabrl.make("nim").against("uniform", 2), "from 0 to 1"),
        (lambda: tabrl.solve("auction"), "zero-sum game of turns"),
        (lambda: tabrl.solve(relay()), r"pays \(1.0, 10.0\)"),
        (lambda: tabrl.learn("nim", steps=10).cycle(), "no cycle"),
        (lambda: Game.from_events(0, lambda s: [0], lambda s, a: [(1, 0, 1.0, True)], players=2), "2 finite"),
        (
            lambda: Game.from_events(0, lambda s: [0], lambda s, a: [(0.5, 0, [1], True)], players=1),
            "sum to 1",
        ),
        (stepping(lambda s, a, rng: (0, (1, 2, 3), False)), "one reward for each of the 2"),
        (stepping(lambda s, a, rng: (0, (1, 2, 3), False), True), "gave 3 rewards"),
        (stepping(lambda s, a, rng: (0, (1, np.nan), False), True), "reward nan"),
        (stepping(lambda s, a, rng: (2, (1, 1), False)), "outside the states"),
        (stepping(lambda s, a, rng: (1, (1, 1), False), turn=lambda s: 2 * s), "turn gives none"),
        (lambda: stepping(lambda s, a, rng: (0, (rng.random(), 1), False))().gaps(), "random numbers"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(TabrlError, match=words):
        call()
