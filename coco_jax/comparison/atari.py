"""The CoCo paper's 20 Atari games, with the numbers of its Tables 1 and 2."""

import math
from typing import NamedTuple

ALGOS = ("a2c", "a2c_sil", "a2c_coco")


class Game(NamedTuple):
    random: float
    human: float
    scores: tuple[float, ...]  # Of `ALGOS`, at 5M steps.
    millions_to_human: tuple[float, ...] = (math.inf,) * 3  # Infinite: not within 50M steps.

    def measures(self, score: float, of_a2c: float) -> tuple[float, float, float]:
        """The score, that score between random play and a human's, and its improvement on A2C."""
        normalised = (score - self.random) / (self.human - self.random)
        return score, normalised, (score - of_a2c) / (max(self.human, of_a2c) - self.random)

    def published(self, algo: str) -> tuple[float, ...]:
        """The paper's `measures`, and its steps to the human score."""
        if algo not in ALGOS:
            return (math.nan,) * 4
        index = ALGOS.index(algo)
        steps = round(self.millions_to_human[index] * 1e6, 0)
        return *self.measures(self.scores[index], self.scores[0]), steps


GAMES = {
    "Alien-v5": Game(227.8, 6875, (739.7, 1251.8, 1767.2)),
    "Amidar-v5": Game(5.8, 1676, (189, 248.9, 365.8)),
    "Assault-v5": Game(222.4, 1496, (891.2, 958.3, 933), (32.2, 13.9, 16.8)),
    "Asterix-v5": Game(210, 8503, (1869.4, 2542.7, 3472.1), (33.8, 24.4, 10.9)),
    "Atlantis-v5": Game(12850, 29028, (45672.3, 53189.2, 63765.5), (4.1, 3.6, 2.7)),
    "BankHeist-v5": Game(14.2, 734.4, (1147.8, 1031.2, 898.2), (4.8, 4.1, 4.3)),
    "BattleZone-v5": Game(2360, 37800, (3151, 8864, 11093.3)),
    "BeamRider-v5": Game(363.9, 5775, (750.8, 1576.5, 1824.7)),
    "Boxing-v5": Game(0.1, 4.3, (2.2, 9.8, 19.3), (5.6, 4.5, 3)),
    "Breakout-v5": Game(1.7, 31.8, (25.2, 51.5, 59.6), (6.3, 4.4, 3.9)),
    "Freeway-v5": Game(0, 29.6, (0, 25.7, 33), (math.inf, 6.4, 0.8)),
    "Gravitar-v5": Game(173, 2672, (67.3, 276.8, 871.2)),
    "Jamesbond-v5": Game(29, 406.7, (35.2, 164.2, 283.7)),
    "Kangaroo-v5": Game(52, 3035, (41.3, 478, 582.3), (math.inf, math.inf, 34.7)),
    "MontezumaRevenge-v5": Game(0, 4367, (0, 503.8, 1896)),
    "MsPacman-v5": Game(307.3, 15693, (1514.8, 1878.1, 2127.5)),
    "Qbert-v5": Game(163.9, 13455, (2182.6, 8411.2, 14843.2), (14.8, 7.3, 4.7)),
    "SpaceInvaders-v5": Game(148, 1652, (249.7, 486.5, 755.7), (37.3, 25.2, 18.8)),
    "UpNDown-v5": Game(533.4, 9082, (3641.2, 10126.2, 15733.6), (9.8, 4.3, 2.6)),
    "Zaxxon-v5": Game(32.5, 9173, (124.2, 5372.1, 6469.7)),
}
