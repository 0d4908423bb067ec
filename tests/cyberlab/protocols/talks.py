"""Feeds a codec a conversation in pieces of any size, and damages conversations."""

from cyberlab import protocols
from cyberlab.protocols.base import Passed, Push, Reply, Request, Unreadable


def follow(protocol, turns, rng):
    """Return each side's bytes as they were passed on, and the exchanges, or None if any was unreadable."""
    codec, passed, exchanges, is_read = protocols.named(protocol).codec(), [b"", b""], [], True
    for side, data in [*((side, turn[side]) for turn in turns for side in (0, 1)), (0, None), (1, None)]:
        cuts = sorted(rng.sample(range(len(data)), rng.randint(0, len(data)))) if data else []
        pieces = [data[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)] if data else []
        for piece in [b""] if data is None else filter(None, pieces):
            for item in (codec.from_caller, codec.from_callee)[side](piece):
                is_read &= not isinstance(item, Unreadable)
                passed[side] += getattr(item, "raw", b"")
                if isinstance(item, Request) or (isinstance(item, Passed) and item.awaits):
                    codec.delivered(getattr(item, "awaits", item))
                if isinstance(item, Request) and item.is_one_way:
                    exchanges.append((item.message, None))
                elif isinstance(item, Push):
                    exchanges.append((item.request, item.reply))
                elif isinstance(item, Reply) and item.message:
                    exchanges.append((item.request.message, item.message))
    passed[0] += codec.stop_reading(caller=True)  # an unfinished request
    return passed, exchanges if is_read else None


def said(turns):
    return [b"".join(turn[side] for turn in turns) for side in (0, 1)]


def damaged(talk, rng):
    turns = [[*turn[:2]] for turn in talk]
    for _ in range(rng.randint(1, 3)):
        turn, side = rng.choice(turns), rng.randrange(2)
        at = rng.randint(0, len(turn[side]))
        junk = rng.choice(
            [b"", b"\0", b"-1", b"\r\n", rng.randbytes(1), rng.randbytes(2), rng.choice(turns)[side]]
        )
        turn[side] = turn[side][:at] + junk + turn[side][at + rng.choice([0, 1, 2, 3, len(junk)]) :]
    return turns
