"""Pictures over any two dimensions, and animations."""

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

import tabrl
from tabrl import TabrlError
from tabrl.cli import main


@pytest.fixture(scope="module")
def cube():
    """State (x, y, z) is worth 100x + 10y + z + 1, by action z > 0."""
    places = [(x, y, z) for x in range(4) for y in range(5) for z in range(4)]
    model = tabrl.MDP.from_events(
        dict.fromkeys(places, 1 / 80),
        lambda s: [0, 1],
        lambda s, a: [(1.0, s, 100 * s[0] + 10 * s[1] + s[2] + (a == (s[2] > 0)), True)],
    )
    return tabrl.solve(model, gamma=1)


def panels(figure):
    return [axes.images[0].get_array() for axes in figure.axes if axes.images]


def test_other_dimensions_are_averaged_or_fixed(cube):
    y, x = np.mgrid[:5, :4]
    actions, values = panels(tabrl.plot(cube, dimensions=(0, 1)))
    assert np.allclose(values, 100 * x + 10 * y + 2.5) and (actions == 1).all()
    (values,) = panels(tabrl.plot(cube, kind="values", dimensions=("state_1", 0), at={2: 3}))
    assert np.allclose(values.T, 100 * x + 10 * y + 4)


def test_blackjack_has_a_row_with_an_ace_and_one_without():
    figure = tabrl.plot(tabrl.solve("blackjack"))
    assert len(panels(figure)) == 4 and panels(figure)[0].shape[1] == 10


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"dimensions": (0, 0)}, "two different"),
        ({"dimensions": (0, 7)}, "no dimension 7"),
        ({"at": {2: 9}}, "No state"),
    ],
)
def test_the_message_names_the_cause(cube, settings, cause):
    with pytest.raises(TabrlError, match=cause):
        tabrl.plot(cube, **settings)


def test_a_gif_has_a_frame_for_each_step(tmp_path, monkeypatch):
    pytest.importorskip("pygame")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    path, env = tmp_path / "way.gif", gym.make("FrozenLake-v1", is_slippery=False, render_mode="rgb_array")
    assert tabrl.watch(env, tabrl.solve(env, gamma=0.9), path) == [1]
    with Image.open(path) as picture:
        assert picture.n_frames == 7  # the shortest way has six moves
    assert main(["watch", "CartPole-v1", "--steps", "3"]) == 0
    with pytest.raises(TabrlError, match="render_mode='rgb_array'"):
        tabrl.watch(gym.make("FrozenLake-v1"), None, path)
