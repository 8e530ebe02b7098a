"""Pictures hold the numbers that they should."""

import numpy as np
import pytest

import tabrl


def test_curves_have_bands_and_the_optimum():
    found = tabrl.sweep("FrozenLake-v1", ["q-learning", "sarsa"], seeds=3, steps=2000, track="greedy")
    (axes,) = tabrl.plot(found).axes
    assert len(axes.collections) == 2
    assert axes.lines[0].get_ydata() == pytest.approx(found.means()["mean"][:20].to_numpy())
    assert axes.lines[-1].get_ydata()[0] == pytest.approx(0.54202593)
    with pytest.raises(tabrl.TabrlError, match="two settings"):
        tabrl.plot(tabrl.sweep("forest", ["sarsa"], seeds=2, steps=10), kind="heatmap")


def test_a_grid_has_arrows():
    axes = tabrl.plot(tabrl.solve("CliffWalking-v1", gamma=1)).axes[0]
    assert "".join(text.get_text() for text in axes.texts)[24:] == "→" * 11 + "↓" + "↑" + "C" * 10 + "G"


def test_a_policy_map_has_one_part_on_each_axis():
    result = tabrl.solve("airline")
    values = tabrl.plot(result).axes[1].images[0].get_array()
    assert values.shape == (11, 31) and values[10, 0] == pytest.approx(1645.348306)


def test_labels_stay_text(tmp_path):
    model = tabrl.MDP.from_events(
        "$a$", lambda s: [r"$\bad$"], lambda s, a: [(1.0, s, 1.0, True)], name=r"$\x$"
    )
    figure = tabrl.plot(tabrl.solve(model, gamma=1), tmp_path / "odd.svg")
    assert np.array_equal(figure.axes[0].lines[0].get_ydata(), [1]) and figure._repr_png_().startswith(
        b"\x89PNG"
    )


def test_notebooks_get_escaped_html():
    model = tabrl.MDP.from_events(
        "<i>", lambda s: ["go"], lambda s, a: [(1.0, s, 1.0, True)], name="<script>"
    )
    html = tabrl.solve(model, gamma=1)._repr_html_()
    assert "&lt;script&gt;" in html and "<i>" not in html
