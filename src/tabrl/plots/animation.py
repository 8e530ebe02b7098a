"""`watch`: a policy at play, in the environment's own window or as a GIF."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from PIL import Image

from tabrl import checks
from tabrl.errors import FileError, ProblemError
from tabrl.files import PathLike, check_writable, replacing
from tabrl.learning.rollout import returns
from tabrl.problems.gym.tables import make_env, name_of
from tabrl.problems.resolution import ProblemLike, is_builder, make

STEPS = 1000  # by default; each frame of a GIF takes about a third of a megabyte until it is written
MAX_FRAMES = 10_000


def watch(
    problem: ProblemLike,
    policy: Any = None,
    path: PathLike | None = None,
    *,
    episodes: int = 1,
    steps: int = STEPS,
    seed: int | None = None,
) -> list[float]:
    """Play a policy in a Gymnasium environment, and show it in a window or save it as a GIF.

    The environment draws itself. Gymnasium's own need the package pygame-ce for that.

    Parameters
    ----------
    problem : str or gymnasium.Env
        An id, or an environment with `render_mode="human"` for a window and `"rgb_array"` for a GIF.
    policy : Policy, Result, function, mapping or array, optional
        By default, every legal action is equally likely.
    path : str or Path, optional
        The `.gif` file to write. Without it, the play is shown in a window.
    episodes, steps : int
        The play stops at whichever comes first.
    seed : int, optional
        Fixes all randomness.

    Returns
    -------
    list of float
        What each episode paid.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tabrl.watch("CartPole-v1", lambda seen: 0, pathlib.Path(folder, "left.gif"), steps=3)
    [3.0]
    """
    mode = "human" if path is None else "rgb_array"
    episodes = checks.count("episodes", episodes)
    steps = checks.count("steps", steps, high=10**8 if path is None else MAX_FRAMES)
    if path is not None:
        if Path(path).suffix.lower() != ".gif":
            raise FileError(f"Cannot write an animation to {path}: its name must end in .gif.")
        check_writable(path)
    with ExitStack() as stack:
        env = (
            problem
            if isinstance(problem, gymnasium.Env)
            else stack.enter_context(closing(_made(problem, mode)))
        )
        if env.render_mode != mode:
            raise ProblemError(
                f"{name_of(env)} must be made with render_mode={mode!r}, not {env.render_mode!r}."
            )
        camera = _Camera(env)
        try:
            paid = returns(env if path is None else camera, policy, episodes, steps, seed)
        except gymnasium.error.DependencyNotInstalled as error:
            raise ProblemError(f"{name_of(env)} cannot draw itself: {error}") from error
    if path is not None:
        first, *rest = camera.frames
        pause = max(20, round(1000 / (env.metadata.get("render_fps") or 10)))  # browsers show no shorter one
        with replacing(path) as file:
            first.save(file, "GIF", save_all=True, append_images=rest, duration=pause, loop=0)
    return paid


def _made(problem: Any, mode: str) -> gymnasium.Env[Any, Any]:
    if isinstance(problem, str) and problem in gymnasium.registry:
        return make_env(problem, {"render_mode": mode})
    made = make(problem) if isinstance(problem, str | Path) else problem() if is_builder(problem) else problem
    if not isinstance(made, gymnasium.Env):
        raise ProblemError("Only a Gymnasium environment can be watched. plot draws any policy as a picture.")
    if made.render_mode is not None or not isinstance(problem, str):
        return made
    made.close()
    again = make(problem, render_mode=mode)
    assert isinstance(again, gymnasium.Env)
    return again


class _Camera(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Keeps a frame after each reset and step, with a byte for each pixel."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        self.frames: list[Image.Image] = []

    def _shoot(self) -> None:
        pixels = np.asarray(self.env.render())
        if pixels.ndim != 3 or pixels.shape[2] != 3:
            raise ProblemError(f"render must return an array of height × width × 3, not {pixels.shape}.")
        self.frames.append(
            Image.fromarray(pixels.astype(np.uint8)).quantize(method=Image.Quantize.FASTOCTREE)
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        opening = self.env.reset(seed=seed, options=options)
        self._shoot()
        return opening

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        outcome = self.env.step(action)
        self._shoot()
        return outcome
