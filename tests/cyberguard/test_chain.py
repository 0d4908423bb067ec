import io
import json

import pytest

from cyberguard import chain
from cyberguard.chain import GENESIS, Position

KEY = chain.Key("0123456789abcdef0123456789abcdef")

# Computed without this code, as in:
#   printf 'record\n1\n%s\n%s' "$SIXTY_FOUR_ZEROS" "$BODY" | openssl dgst -sha256 -hmac "$KEY"
FIRST = '{"a":1.0,"b":"é\\n"}'.encode()
SECOND = b'{"n":[1e+16,null,true]}'
FIRST_MAC = "7ea99fd71b7747a730e1a276429c85741cf17ecb54af7a13787fe678257cd0e7"
SECOND_MAC = "06a621d6ead172cc9ece2fd6b85f8ff5eb157e8050dfc76de32b8f0c86dcb5a7"
SEAL = "f30ac02ca121a41e07637a2e5a9f593b5cf155d4aa1a73b3c74ccdbd21ca716d"
FIRST_SIGNED = "9e42c7da4d0fec07a04bb090319fc2a0d84409f18bafd9d2851cc523b2be38b4"
FIRST_SHA256 = "aac8df20de54e15b7af928b2b6f2ede475255d30a260acdd64b676176e43ecc7"

ONE, TWO = (1, FIRST_MAC, FIRST), (2, SECOND_MAC, SECOND)
END = Position(2, SECOND_MAC)


def test_the_vectors_from_openssl():
    assert chain.canonical({"b": "é\n", "a": 1.0}) == FIRST
    assert chain.canonical({"n": [1e16, None, True]}) == SECOND
    assert chain.digest({"b": "é\n", "a": 1.0}) == FIRST_SHA256
    assert KEY.link(1, GENESIS.head, FIRST) == FIRST_MAC
    assert KEY.link(2, FIRST_MAC, SECOND) == SECOND_MAC
    assert KEY.anchor(END).seal == SEAL
    assert KEY.sign({"b": "é\n", "a": 1.0}) == FIRST_SIGNED


def test_what_json_cannot_say_has_no_digest():
    with pytest.raises(ValueError, match="not JSON compliant"):
        chain.digest(float("nan"))


@pytest.mark.parametrize(
    ("entries", "known", "end"),
    [([], [GENESIS], GENESIS), ([ONE, TWO], [END], END), ([ONE, TWO], [Position(1, FIRST_MAC)], END)],
)
def test_a_valid_chain_gives_its_end(entries, known, end):
    assert chain.verify(KEY, entries, known) == end


DAMAGE = {
    "edited": ([(1, FIRST_MAC, b"{}"), TWO], [], chain.RecordAltered, "record 1"),
    "first removed": ([TWO], [], chain.RecordOutOfPlace, "record 1 is missing"),
    "removed and renumbered": ([(1, SECOND_MAC, SECOND)], [], chain.RecordAltered, "record 1"),
    "reordered": ([TWO, ONE], [], chain.RecordOutOfPlace, "record 2 stands in its place"),
    "repeated": ([ONE, ONE], [], chain.RecordOutOfPlace, "record 2 is missing"),
    "cut short": ([ONE], [END], chain.ChainCutShort, "ends at record 1"),
    "emptied": ([], [END], chain.ChainCutShort, "ends at record 0"),
    "forked": ([ONE, TWO], [Position(2, "f" * 64)], chain.ChainForked, "record 2"),
    "witnesses disagree": ([ONE, TWO], [END, Position(2, "f" * 64)], chain.ChainForked, "record 2"),
}


@pytest.mark.parametrize(("entries", "known", "violation", "words"), DAMAGE.values(), ids=DAMAGE)
def test_each_damage_has_its_own_violation(entries, known, violation, words):
    with pytest.raises(violation, match=words):
        chain.verify(KEY, entries, known)


def test_another_key_opens_neither_records_nor_seal():
    other = chain.Key("another key")
    with pytest.raises(chain.RecordAltered):
        chain.verify(other, [ONE])
    with pytest.raises(chain.SealBroken):
        other.unseal(KEY.anchor(END))


def test_a_seal_covers_its_position():
    with pytest.raises(chain.SealBroken):
        KEY.unseal(chain.Anchor(Position(1, FIRST_MAC), SEAL))


@pytest.mark.parametrize("entries", [[], [ONE], [ONE, TWO]])
def test_a_history_is_json_and_gives_back_the_exact_bytes(entries):
    written = b"".join(chain.write_history(KEY.anchor(END), entries))

    anchor, read = chain.read_history(io.BytesIO(written))

    assert (anchor, list(read)) == (KEY.anchor(END), entries)
    assert [each["record"] for each in json.loads(written)["records"]] == [json.loads(e[2]) for e in entries]


HISTORY = b"".join(chain.write_history(KEY.anchor(END), [ONE, TWO]))


@pytest.mark.parametrize(
    ("written", "words"),
    [
        (b"", "line 1"),
        (HISTORY.replace(b'"format_version":1', b'"format_version":2'), "format version 2"),
        (HISTORY.removesuffix(b"]}\n"), "cut off"),
        (HISTORY[:-10], "line 3"),
        (HISTORY + b"more\n", "line 4"),
    ],
)
def test_a_malformed_history_is_refused(written, words):
    with pytest.raises(chain.Malformed, match=words):
        list(chain.read_history(io.BytesIO(written))[1])
