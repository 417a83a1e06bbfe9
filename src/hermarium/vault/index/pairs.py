"""A few bits for each chunk that say which words may stand next to each other in it, for an index without positions."""

from collections.abc import Sequence
from zlib import crc32

lazy import numpy as np
lazy from numpy.typing import NDArray

from hermarium.vault.index.words import Clauses

_WORDS_A_BYTE = 2  # So about one absent pair in five seems to be there.
_FEWEST_BYTES, _MOST_BYTES = 8, 4000
_MIXER = 2654435761


def pair_bits(words: Sequence[str]) -> bytes:
    """A pair sets the bit that its number gives, modulo the number of bits. Changing this takes a migration."""
    bits = np.zeros(8 * min(max(len(words) // _WORDS_A_BYTE, _FEWEST_BYTES), _MOST_BYTES), bool)
    bits[_pair_numbers(words) % len(bits)] = True
    return np.packbits(bits, bitorder="little").tobytes()


def required_pairs(clauses: Clauses) -> list[int]:
    """The numbers of the pairs that every match has."""
    phrases = (term.words[:-1] if term.prefix else term.words for term, *others in clauses if not others)
    return [int(number) for words in phrases for number in _pair_numbers(words)]


def _pair_numbers(words: Sequence[str]) -> NDArray[np.uint32]:
    numbers = np.fromiter(map(crc32, map(str.encode, words)), np.uint32, len(words))
    return (numbers[:-1] * np.uint32(_MIXER) + numbers[1:]) >> np.uint32(1)
