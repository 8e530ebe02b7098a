"""PettingZoo's two interfaces."""

import numpy as np
import pytest
from gymnasium.spaces import Discrete

import tabrl
from tabrl import QLearning, TabrlError

pettingzoo = pytest.importorskip("pettingzoo")


class Race(pettingzoo.ParallelEnv):
    """Each round pays 1. The sprinter terminates after one, with 10 more, and the other is cut at three."""

    metadata = {"name": "race"}  # noqa: RUF012
    possible_agents = ("sprinter", "stayer")
    render_mode, bonus = None, 10

    def observation_space(self, agent):
        return Discrete(4)

    def action_space(self, agent):
        return Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents, self.round = list(self.possible_agents), 0
        return dict.fromkeys(self.agents, 0), {agent: {"action_mask": [0, 1]} for agent in self.agents}

    def step(self, actions):
        assert actions == dict.fromkeys(self.agents, 1)
        self.round += 1
        ended = {agent: agent == "sprinter" for agent in actions}
        cut = dict.fromkeys(actions, self.round == 3)
        self.agents = [agent for agent in actions if not (ended[agent] or cut[agent])]
        rewards = {agent: 1 + self.bonus * ended[agent] for agent in actions}
        infos = {agent: {"action_mask": [0, 1]} for agent in actions}
        return dict.fromkeys(actions, self.round), rewards, ended, cut, infos


@pytest.mark.parametrize("form", [lambda env: env, pettingzoo.utils.parallel_to_aec])
def test_agents_that_leave_or_are_cut(form):
    result = tabrl.learn(form(Race()), first_visits(), gamma=0.5, episodes=1)
    sprinter, stayer = result.players
    assert sprinter.q_value(0, 1) == 11 and sprinter.visits.sum() == 1  # nothing follows its ending
    assert [stayer.q_value(state, 1) for state in range(4)] == [
        51,
        51,
        51,
        100,
    ]  # but something follows a cut
    assert [score.value for score in tabrl.evaluate(form(Race()), result, gamma=0.5, episodes=2)] == [
        11,
        1.75,
    ]


def first_visits():
    """A first visit takes its target."""
    return QLearning(alpha=tabrl.Power(), initial=100)


def test_tic_tac_toe(tmp_path):
    def game():
        return pettingzoo.make("aec", "classic/tictactoe-v3")

    result = tabrl.learn(game(), gamma=1, steps=3000, seed=0)
    assert result.curve.group_by("steps").sum()["mean_return"].abs().max() == 0  # the loser gets its −1
    assert all(own.q[own.visits > 0].min() == -1 for own in result.players)
    assert sum(own.visits.sum() for own in result.players) in (2998, 2999, 3000)
    result.save(tmp_path / "t.npz")
    env, loaded = game(), tabrl.load(tmp_path / "t.npz")
    env.reset()
    assert loaded.policies[0](env.last()[0]) == result.policies[0](env.last()[0])
    assert tabrl.learn("classic/tictactoe-v3", resume=loaded, steps=100).steps == 3100

    def first_free(observation):
        return int(np.argmax(observation["action_mask"]))

    assert [score.value for score in tabrl.evaluate(game, first_free, episodes=2)] == [1, -1]
    first, _ = tabrl.evaluate(game(), "uniform", episodes=500, seed=0)
    assert first.low < 374 / 1260 < first.high
    with pytest.raises(TabrlError, match="no exact answers"):
        result.gaps()


def test_rock_paper_scissors_in_a_sweep():
    found = tabrl.sweep(
        "classic/rps-v2", [[None, lambda seen: 0]], seeds=2, steps=1500, workers=1, keep=True, gamma=0
    )
    for seed in (0, 1):
        result = found.result(found.runs()["agent"][0], seed)
        assert result.episodes == 100 and result.policies[0](0) == 1  # paper wraps rock


def test_bad_environments():
    broken = Race()
    broken.bonus = np.nan
    with pytest.raises(TabrlError, match="reward nan"):
        tabrl.learn(broken, gamma=1, steps=5)
    with pytest.raises(TabrlError, match="needs 2 agents"):
        tabrl.learn(Race(), ["q-learning"])
