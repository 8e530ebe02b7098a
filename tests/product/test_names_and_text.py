"""Files, labels and text are taken for what they are, and not for their namesakes."""

import io
import sys
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest

import tabrl
from tabrl.cli import main

SHOP = """
import tabrl
{top}
def build():
    {inside}
    return tabrl.MDP.from_events(0, lambda s: [0], lambda s, a: [(1.0, 0, {pay}, True)], gamma=1)
"""


@pytest.fixture(autouse=True)
def imports_undone(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    yield
    for name in ("shop", "prices", "queue_"):
        sys.modules.pop(name, None)


def shop(folder, pay, top="", inside="", name="shop"):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, f"{name}.py").write_text(SHOP.format(top=top, inside=inside, pay=pay))


def paid(name):
    return tabrl.solve(tabrl.make(name)).v[0]


def test_two_files_with_one_name():
    shop("a", 1), shop("b", 2)
    assert [paid(f"{folder}/shop.py:build") for folder in "abab"] == [1, 2, 1, 2]


@pytest.mark.parametrize("where", ["top", "inside"])
def test_each_file_gets_the_helper_beside_it(where):
    for folder, pay in (("a", 1), ("b", 2)):
        shop(folder, "prices.PAY", **{where: "import prices"})
        Path(folder, "prices.py").write_text(f"PAY = {pay}")
    assert [paid(f"{folder}/shop.py:build") for folder in "abab"] == [1, 2, 1, 2]
    Path("b/prices.py").write_text("PAY = 3")
    assert paid("b/shop.py:build") == 3


def test_an_edit_another_folder_and_a_name_of_pythons(monkeypatch):
    for pay in (1, 2):
        shop("a", pay)
        assert paid("a/shop.py:build") == pay
    shop("b", 3), shop("c", 4, name="queue")
    monkeypatch.chdir("b")
    assert (paid("shop:build"), paid("../c/queue.py:build")) == (3, 4)
    assert hasattr(sys.modules["queue"], "Queue")


@dataclass(frozen=True)
class Room:
    name: str
    floor: int = field(repr=False)


class Token:
    def __init__(self, worth):
        self.worth = worth

    def __repr__(self):
        return "Token"


def saved_and_loaded(labels):
    model = tabrl.MDP.from_events(
        labels[0], lambda s: [0], lambda s, a: [(1.0, s, labels.index(s), True)], states=labels
    )
    tabrl.solve(model, gamma=1).save("first.npz")
    tabrl.load("first.npz").save("second.npz")
    return tabrl.load("second.npz")


@pytest.mark.parametrize("make", [lambda n: Room("a", n), lambda n: (0, frozenset({Room("a", n)})), Token])
def test_labels_that_print_alike_are_kept_apart(make):
    labels = [make(0), make(1), make(2)]
    loaded = saved_and_loaded(labels)
    assert [loaded.value(label) for label in labels] == [0, 1, 2]
    with pytest.raises(tabrl.TabrlError, match="Unknown state"):
        loaded.value(make(3))


def test_labels_that_nothing_tells_apart_find_no_row():
    labels = [Token(0), Token(0)]
    loaded = saved_and_loaded(labels)
    assert loaded.v.tolist() == [0, 1]
    with pytest.raises(tabrl.TabrlError, match="Unknown state"):
        loaded.value(labels[0])


def test_a_file_that_an_early_numpy_wrote():
    with np.load(Path(__file__).parent / "saved/version-1/q-learning.npz") as old:
        np.savez("old.npz", **old)
        q = old["q"]
    with zipfile.ZipFile("old.npz", "a") as archive, archive.open("allow_pickle.npy", "w") as member:
        np.save(member, False)
    assert np.array_equal(tabrl.load("old.npz").q, q)


def test_a_label_cannot_command_the_terminal(capsys):
    evil = "\x1b[2J\x9b\r\u202e"
    model = tabrl.MDP.from_events(
        evil, lambda s: [evil], lambda s, a: [(1.0, s, 1, True)], name=evil, gamma=1
    )
    tabrl.solve(model).save("evil.npz")
    assert main(["show", "evil.npz"]) == 0 and main(["show", f"{evil}.npz"]) == 2
    swept = tabrl.sweep(model, {evil: "q-learning"}, seeds=2, steps=10)
    text = "".join(capsys.readouterr()) + repr(swept)
    assert set(text).isdisjoint("\x1b\x9b\r\u202e") and text.count(r"\x1b[2J") >= 6


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_a_narrow_console_gets_plain_arrows(encoding, monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(sys, "stdout", console)
    assert main(["solve", "FrozenLake-v1", "--gamma=0.99"]) == 0
    console.seek(0)
    text = console.read()
    assert "< ^ ^ ^\n" in text and "\\u" not in text
