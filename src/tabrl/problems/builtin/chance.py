"""Games of chance."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import product

from tabrl import checks
from tabrl.problems.mdp.assembly import Event
from tabrl.problems.mdp.model import MDP
from tabrl.problems.spaces.labels import Listed

CARDS = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}
STICK, HIT = 0, 1
NATURAL = 22
Hand = tuple[int, int, int, bool]  # sum, dealer's card, soft, not a natural


def ludo(squares: int = 44, gamma: float = 0.95) -> MDP:
    """Bring one Ludo token home, a throw at a time.

    State 0 is the yard, which a six leaves for square 1. A throw that would pass the last square is lost, and
    landing on it pays 1. There is nothing to decide.
    """
    squares = checks.count("squares", squares)

    def events(square: int, _: str) -> Iterator[Event]:
        for throw in range(1, 7):
            target = (
                int(throw == 6) if square == 0 else square + throw if square + throw <= squares else square
            )
            yield 1 / 6, target, float(target == squares), target == squares

    return MDP.from_events(0, lambda _: ["throw"], events, name="ludo", gamma=gamma)


def gambler(p: float = 0.4, goal: int = 100, gamma: float = 1.0) -> MDP:
    """Stake on a coin until ruined or rich (Sutton & Barto's Example 4.3).

    A stake is won with probability `p`. Reaching `goal` pays 1, and play starts with half of it.
    """
    p, goal = checks.number("p", p, 0, 1), checks.count("goal", goal, 2)
    checks.table_size(goal + 1, goal // 2)

    def stakes(capital: int) -> range:
        return range(1, min(capital, goal - capital) + 1)

    def events(capital: int, stake: int) -> Iterator[Event]:
        yield p, capital + stake, float(capital + stake == goal), capital + stake == goal
        yield 1 - p, capital - stake, 0.0, capital == stake

    return MDP.from_events(goal // 2, stakes, events, states=range(goal + 1), name="gambler", gamma=gamma)


def blackjack(gamma: float = 1.0) -> MDP:
    """Stick (0) or hit (1) against a dealer: the exact model of Blackjack-v1.

    A state is (the player's sum, the dealer's card, whether an ace counts 11), as in that environment, so
    policies carry over. A natural beats a dealer's later 21, but shows as any other soft 21: the model has a
    state for each, under one label. Looking that label up finds the ordinary 21.
    """
    start: dict[Hand, float] = defaultdict(float)
    for one, two, dealer in product(CARDS, repeat=3):
        total, soft = _draw(*_draw(0, 0, one), two)
        start[total, dealer, soft, total != 21] += CARDS[one] * CARDS[two] * CARDS[dealer]

    def events(hand: Hand, action: int) -> Iterator[Event]:
        total, dealer, soft, ordinary = hand
        if action == HIT:
            for card, chance in CARDS.items():
                new, still_soft = _draw(total, soft, card)
                yield chance, (new, dealer, still_soft, True), -float(new > 21), new > 21
        else:
            for final, chance in _dealer_scores(*_draw(0, 0, dealer), True).items():
                if ordinary:  # the environment lets any 21 tie with a dealer's natural
                    yield chance, hand, (total > min(final, 21)) - (total < min(final, 21)), True
                else:
                    yield chance, hand, float(final != NATURAL), True

    mdp = MDP.from_events(start, lambda _: (STICK, HIT), events, name="blackjack", gamma=gamma)
    return replace(mdp, states=Listed([hand[:3] for hand in mdp.states], ("sum", "dealer", "ace")))


def _draw(total: int, soft: int, card: int) -> tuple[int, int]:
    """The sum after one more card, and whether an ace in it counts 11."""
    hard = total - 10 * soft + card
    return (hard + 10, 1) if (soft or card == 1) and hard <= 11 else (hard, 0)


@cache
def _dealer_scores(total: int, soft: int, one_card: bool) -> dict[int, float]:
    """The chances of the dealer's final score: 0 if bust, and NATURAL for 21 in two cards."""
    if total >= 17:
        return {total if total <= 21 else 0: 1.0}
    scores: dict[int, float] = defaultdict(float)
    for card, chance in CARDS.items():
        hand = _draw(total, soft, card)
        for score, share in (
            {NATURAL: 1.0} if one_card and hand[0] == 21 else _dealer_scores(*hand, False)
        ).items():
            scores[score] += chance * share
    return scores
