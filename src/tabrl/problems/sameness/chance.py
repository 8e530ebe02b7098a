"""The random generators that a problem can reach, whether or not its seed does."""

import json
import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from tabrl.digests import Generator, Survey

State = Any  # a generator's own description of where it stands


def generators_of(survey: Survey) -> dict[str, Generator]:
    """Those that the survey met, and the two that any code can import."""
    shared = {"numpy.random": np.random.random.__self__, "random": random.random.__self__}  # type: ignore[attr-defined]
    return shared | survey.generators


def state_of(generator: Generator) -> State:
    """As plain data, which JSON keeps."""
    if isinstance(generator, random.Random):
        return (
            None
            if isinstance(generator, random.SystemRandom)
            else json.loads(json.dumps(generator.getstate()))
        )
    state = generator.state if isinstance(generator, np.random.BitGenerator) else generator.get_state(False)
    return json.loads(json.dumps(state, default=np.ndarray.tolist))


def set_state(generator: Generator, state: State) -> None:
    if isinstance(generator, np.random.BitGenerator):
        generator.state = state
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    elif state is not None:
        generator.setstate((state[0], tuple(state[1]), state[2]))


@contextmanager
def kept(generators: Mapping[str, Generator]) -> Iterator[None]:
    """Afterwards, each generator stands where it stood."""
    states = [(generator, state_of(generator)) for generator in generators.values()]
    try:
        yield
    finally:
        for generator, state in states:
            set_state(generator, state)


@contextmanager
def seeded(generators: Mapping[str, Generator], seed: int) -> Iterator[None]:
    """Meanwhile, each generator has a stream of its own that the seed fixes."""
    with kept(generators):
        for place, generator in generators.items():
            words = np.random.SeedSequence([seed, *place.encode()]).generate_state(4)
            if isinstance(generator, np.random.BitGenerator):
                generator.state = type(generator)(words).state
            else:
                generator.seed(words if isinstance(generator, np.random.RandomState) else words.tobytes())  # type: ignore[arg-type]
        yield
