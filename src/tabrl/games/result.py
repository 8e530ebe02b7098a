"""What `learn` returns for a game."""

from dataclasses import dataclass

from tabrl.results.learned import Learned


@dataclass
class GameResult:
    players: list[Learned]

    @property
    def steps(self) -> int:
        return self.players[0].steps
