"""How a problem's observations and actions are to become states and table columns."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from tabrl.errors import SettingError
from tabrl.problems.spaces.bins import Bins
from tabrl.problems.spaces.discovered import Discovered, form_of
from tabrl.problems.spaces.keys import Observed
from tabrl.problems.spaces.labels import Labels

Observe = Bins | Callable[[Any], Hashable] | None


@dataclass(frozen=True)
class View:
    """`observe` and `actions` are the user's. The known labels are those of a policy or run to go on with."""

    observe: Observe = None
    actions: Bins | None = None
    known_states: Labels | None = None
    known_actions: Labels | None = None
    followed: bool = False  # a fixed policy will act
    called: bool = False  # and it is a function of the raw observation
    blind: bool = False  # only rewards matter, so states that cannot be listed need not be told apart
    drawn: bool = False  # an environment that renders for a human is stepped, whatever else is known of it

    def __post_init__(self) -> None:
        observe: object = self.observe
        if not (observe is None or isinstance(observe, Bins) or (callable(observe) and observe is not Bins)):
            raise SettingError(f"observe must be a Bins, such as Bins(10), or a function, not {observe!r}.")
        if not (self.actions is None or isinstance(self.actions, Bins)):
            raise SettingError(f"actions must be a Bins, such as Bins(5), not {self.actions!r}.")

    @property
    def asks(self) -> bool:
        """Whether the user chose anything."""
        return self.observe is not None or self.actions is not None

    def consults(self, states: Labels) -> bool:
        """Whether the policy has no table for these states, and so must be asked in Python at each step."""
        return self.called or (self.followed and self.known_states not in (None, states))

    def states(self, build: Callable[[Bins | None], Labels]) -> Labels:
        """`build` gives the problem's states behind bins, or as they are by default."""
        known = self.known_states if self.known_states is not None and self.known_states.open_ended else None
        if self.observe is None:
            own = build(None) if known is None else known
            return Discovered(Observed(_nothing)) if self.blind and own.grows else own
        if isinstance(self.observe, Bins):
            built = build(self.observe)
            return known if known is not None and form_of(known) == form_of(built) else built
        if isinstance(known, Discovered) and isinstance(known.by, Observed):
            return known.copy(Observed(self.observe, known.by.name))
        return Discovered(Observed(self.observe))


def _nothing(observation: object) -> int:
    return 0
