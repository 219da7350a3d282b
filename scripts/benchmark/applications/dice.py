"""Choices that are the same in every mode and in every run."""

from functools import cache
from itertools import accumulate, product
from random import Random

# All of one length, so that a search for one finds no other.
VOCABULARY = ["".join(letters) for letters in product("bdfglmnprt", "aeiou", "lka mpo ndi rvu sko zte".split())]


@cache
def harmonic_sums(count: int) -> list[float]:
    return list(accumulate(1 / rank for rank in range(1, count + 1)))


class Dice(Random):
    def __init__(self, seed: int = 0) -> None:
        super().__init__(seed)

    def popular(self, count: int) -> int:
        """From 1 to `count`, by Zipf's law."""
        return 1 + self.choices(range(count), cum_weights=harmonic_sums(count))[0]

    def search_term(self) -> str:
        return VOCABULARY[self.popular(len(VOCABULARY)) - 1]

    def text(self, words: int) -> str:
        return " ".join(self.choice(VOCABULARY) for _ in range(words))
