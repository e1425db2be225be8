"""The grid worlds, as tables. The start is the bottom left cell, and the goal the bottom right."""

from typing import NamedTuple

import numpy as np

UP, DOWN, LEFT, RIGHT = range(ACTIONS := 4)
_MOVES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])


class World(NamedTuple):
    """A state is a cell, plus `cells` once a myopic route has been left. Agents see only the cell.

    The tables are indexed by a move, which is `state * ACTIONS + action`.
    """

    shape: tuple[int, int]
    next_state: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    best_path: list[int]  # Its actions.

    @property
    def cells(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def start(self) -> int:
        return self.cells - self.shape[1]

    @property
    def best_cells(self) -> np.ndarray:
        """Those from which the best path's moves are made."""
        return self.walk(self.best_path) // ACTIONS

    def walk(self, actions: list[int]) -> np.ndarray:
        """The moves that `actions` make from the start."""
        moves, state = [], self.start
        for action in actions:
            moves.append(state * ACTIONS + action)
            state = self.next_state[moves[-1]]
        return np.array(moves)


def _reached(rows: int, columns: int) -> np.ndarray:
    """The cell that each move leads to. A wall stops it."""
    places = np.argwhere(np.ones((rows, columns)))[:, None] + _MOVES
    return np.ravel_multi_index(tuple(places.reshape(-1, 2).T), (rows, columns), mode="clip")


def cliff(rows: int, columns: int) -> World:
    """A move pays -1. The cliff, between start and goal, pays -120 and leads back to the start."""
    reached, start, goal = _reached(rows, columns), (rows - 1) * columns, rows * columns - 1
    falls = (start < reached) & (reached < goal)
    path = [UP, *[RIGHT] * (columns - 1), DOWN]
    reward = np.where(falls, -120.0, -1.0)
    return World((rows, columns), np.where(falls, start, reached), reward, reached == goal, path)


def myopic(rows: int, columns: int) -> World:
    """Moves right along the bottom row pay -10, and the last 1,000 if no other was ever made."""
    cells, reached = rows * columns, np.tile(_reached(rows, columns), 2)
    state, action = np.divmod(np.arange(len(reached)), ACTIONS)
    along = (state % cells >= cells - columns) & (action == RIGHT)
    faithful, arrives = along & (state < cells), reached == cells - 1
    reward = np.select([faithful & arrives, along], [1000.0, -10.0], -1.0)
    return World(
        (rows, columns), reached + cells * ~faithful, reward, arrives, [RIGHT] * (columns - 1)
    )
