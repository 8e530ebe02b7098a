"""A user's `actions` and `events` functions as one compiled function, which lists a state's outcomes.

It writes 64-bit words. For each action there are its number of events and its integers, and then for each
event its probability, its reward, whether it ends, and the next state's integers.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic

from tabrl.errors import ProblemError
from tabrl.kernels.users.conversions import Emitter, is_like, is_number
from tabrl.kernels.users.sequences import uniform

# From the state's address, the words' address and how many fit, to how many are needed.
LISTING = types.int64(types.intp, types.intp, types.int64)
EVENT_WORDS = 3  # before the next state's
_WORD = ir.IntType(64)


def _word_at(builder: Any, address: Any, place: Any) -> Any:
    return builder.gep(builder.inttoptr(address, _WORD.as_pointer()), [place])


@intrinsic
def read_label(typing: Any, address: Any, example: Any) -> Any:
    """The label at `address`, with the type of `example`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        places = iter(range(2**31))

        def build(kind: Any) -> Any:
            if isinstance(kind, types.BaseTuple):
                return context.make_tuple(builder, kind, [build(part) for part in kind])
            word = builder.load(_word_at(builder, arguments[0], _WORD(next(places))))
            return context.cast(builder, word, types.int64, kind)

        return build(example)

    return example(types.intp, example), emit


@intrinsic
def _write(typing: Any, address: Any, place: Any, value: Any, example: Any) -> Any:
    """Put the numbers in `value` in consecutive words, each with the type of its counterpart in `example`."""
    if not is_like(value, example):
        raise TypingError(
            f"tabrl: states, and actions, must all be like the first, which is {example}, but one is {value}."
        )

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emitter, words = Emitter(context, builder), []

        def flatten(part: Any, kind: Any, wanted: Any) -> None:
            if isinstance(kind, types.BaseTuple):
                for inner in zip(cgutils.unpack_tuple(builder, part, len(kind)), kind, wanted, strict=True):
                    flatten(*inner)
            elif wanted == types.float64:
                words.append(builder.bitcast(context.cast(builder, part, kind, wanted), _WORD))
            else:
                if isinstance(kind, types.Float):
                    fraction = builder.fcmp_unordered("!=", emitter.llvm("trunc", part), part)
                    emitter.give_up_if(fraction, "a state or action is not whole", "Count it in whole units")
                words.append(context.cast(builder, emitter.convert(part, kind, wanted), wanted, types.int64))

        flatten(arguments[2], value, example)
        for offset, word in enumerate(words):
            builder.store(word, _word_at(builder, arguments[0], builder.add(arguments[1], _WORD(offset))))
        return context.get_dummy_value()

    return types.none(types.intp, types.int64, value, example), emit


@intrinsic
def _event(typing: Any, event: Any) -> Any:
    """`event`, once it is known to have an event's parts."""
    parts = list(event) if isinstance(event, types.BaseTuple) else []
    if len(parts) != 4 or not all(is_number(parts[place]) for place in (0, 2, 3)):
        raise TypingError(f"tabrl: an event is (probability, next state, reward, terminated), not {event}.")
    return event(event), lambda context, builder, signature, arguments: arguments[0]


def listing(
    actions: Callable[..., Any],
    events: Callable[..., Any],
    examples: tuple[Any, Any],
    widths: tuple[int, int],
    limits: tuple[int, int],
    below_zero: float,
) -> Callable[..., int]:
    """The function of the signature LISTING. `examples` and `widths` are of a state and of an action."""
    (a_state, an_action), (state_width, action_width), (max_actions, max_events) = examples, widths, limits
    too_many_actions = f"A state has more than {max_actions:,} actions."
    too_many_events = f"An action has more than {max_events:,} events."

    def list_outcomes(state_address: int, words: int, room: int) -> int:
        state, used, pairs = read_label(state_address, a_state), 0, 0
        for action in uniform(actions(state)):
            header, listed, kept = used, 0, 0
            used, pairs = used + 1 + action_width, pairs + 1
            if pairs > max_actions:
                raise ProblemError(too_many_actions)
            for event in uniform(events(state, action)):
                probability, target, reward, ends = _event(event)
                listed += 1
                if listed > max_events:
                    raise ProblemError(too_many_events)
                if below_zero <= probability <= 0:
                    continue
                if used + EVENT_WORDS + state_width <= room:
                    _write(words, used, (probability, reward + 0.0, ends != 0), (0.0, 0.0, 0))
                    _write(words, used + EVENT_WORDS, target, a_state)
                used, kept = used + EVENT_WORDS + state_width, kept + 1
            if used <= room:
                _write(words, header, kept, kept)
                _write(words, header + 1, action, an_action)
        return used

    return list_outcomes
