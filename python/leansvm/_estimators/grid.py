"""A grid of C and gamma, scored by cross-validation along warm-started paths of rising C."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from itertools import product
from numbers import Real
from threading import Event
from typing import Any

import numpy as np

from .. import _bridge
from .._bridge import Array
from .lp import NuLPR

#: The default grid grows by these steps, each about three times the last.
_STEPS = [float(f"{digit}e{power}") for power in range(-3, 5) for digit in (1, 3)]
#: The whole range of the default C, for rows of weight 1, and of the default gamma's multiples.
_CS, _GAMMAS = _STEPS[3:-1], _STEPS[:-3]
#: Where the default grid starts.
_FIRST_CS, _FIRST_GAMMAS = (0.3, 100.0), (0.1, 3.0)
#: The C at which a narrower kernel is tried, when no kernel so far has found a signal.
_PROBE_C = 1.0
#: A path with fewer terms than this has hardly begun, so a fall of its score does not end it.
_FEW_TERMS = 3


@dataclass
class Axis:
    """The values of one parameter, of which those in `tried` are in the grid so far."""

    values: list[Any]
    tried: range
    given: bool

    @classmethod
    def of(cls, values: Iterable[Any]) -> Axis:
        values = list(values)
        return cls(values, range(len(values)), given=True)

    @classmethod
    def default_Cs(cls, unit: float) -> Axis:
        return cls._growing(_CS, _FIRST_CS, unit)

    @classmethod
    def default_gammas(cls, unit: float) -> Axis:
        return cls._growing(_GAMMAS, _FIRST_GAMMAS, unit)

    @classmethod
    def _growing(cls, steps: list[float], first: tuple[float, float], unit: float) -> Axis:
        tried = range(steps.index(first[0]), steps.index(first[1]) + 1)
        return cls([unit * step for step in steps], tried, given=False)

    def include(self, place: int) -> None:
        self.tried = range(min(self.tried.start, place), max(self.tried.stop, place + 1))

    def beside(self, place: int) -> list[int]:
        return [other for other in (place - 1, place + 1) if 0 <= other < len(self.values)]


@dataclass
class Grid:
    """Scores cells, each a place on the axis of C and one on that of gamma."""

    Cs: Axis
    gammas: Axis
    #: Makes an estimator that starts each fit from its last.
    regressor: Callable[[], NuLPR]
    #: A fold's training part and its test part, each as X, y and keyword arguments.
    parts: Callable[[int], tuple[tuple[Any, Array, dict[str, Any]], ...]]
    scorer: Callable[..., float]
    folds: int
    pool: Executor
    cancelled: Event
    #: On the clock of `time.monotonic`.
    deadline: float | None
    verbose: int
    out_of_time: bool = False
    #: Each cell's score in each fold.
    _scores: dict[tuple[int, int], Array] = field(default_factory=dict)
    #: The cells whose fits were too large or did not converge, so that no higher C is worth trying.
    _dead_ends: set[tuple[int, int]] = field(default_factory=set)
    _models: dict[tuple[int, int], NuLPR] = field(default_factory=dict)

    def search(self) -> tuple[list[dict[str, Any]], Array]:
        """The grid's parameters, and their scores in each fold. Those that were not tried are NaN."""
        # Large gammas go first, because their paths are the longest.
        size = [gamma if isinstance(gamma, Real) else 0 for gamma in self.gammas.values]
        columns = sorted(self.gammas.tried, key=lambda column: -float(size[column]))
        rising = sorted(self.Cs.tried, key=self.Cs.values.__getitem__)
        if self.Cs.given:
            self._score(rising, columns)
        else:
            for row in rising:
                self._score([row], columns)
                columns = [column for column in columns if self._still_rises(row, column)]
        while not self.out_of_time and (cells := self._beyond_the_winner()):
            for rows, column in cells:
                self._score(rows, [column])
        cells_in_order = list(product(self.Cs.tried, self.gammas.tried))
        params = [{"C": self.Cs.values[i], "gamma": self.gammas.values[j]} for i, j in cells_in_order]
        return params, np.array([self._scores.get(cell, [np.nan] * self.folds) for cell in cells_in_order])

    def _means(self) -> dict[tuple[int, int], float]:
        means = {cell: float(self._scores[cell].mean()) for cell in sorted(self._scores)}
        return {cell: mean for cell, mean in means.items() if not np.isnan(mean)}

    def _still_rises(self, row: int, column: int) -> bool:
        means = self._means()
        if (row, column) in self._dead_ends or (row, column) not in means:
            return False
        fell = any(mean > means[row, column] for (_, other), mean in means.items() if other == column)
        return not fell or self._models[column, 0].n_terms_ < _FEW_TERMS

    def _beyond_the_winner(self) -> list[tuple[list[int], int]]:
        """The untried cells beside the best one, as paths: some rows in a column."""
        if not (means := self._means()):
            return []
        row, column = max(means, key=means.__getitem__)
        if self.Cs.given:
            rows, columns = sorted(self.Cs.tried, key=self.Cs.values.__getitem__), self.gammas.beside(column)
            paths = [(rows, other) for other in columns]
        else:
            # A wider kernel needs a higher C, so its path goes a step further.
            paths = [
                (
                    [
                        other
                        for other in self.Cs.beside(row)
                        if other < row or (row, column) not in self._dead_ends
                    ],
                    column,
                )
            ]
            for other in [] if self.gammas.given else self.gammas.beside(column):
                paths.append((list(self._rows_from(row, 3 if other < column else 1, other)), other))
        # If nothing beats the smoothest model, the signal may be too fine for every kernel so far.
        narrower, gain = self.gammas.tried.stop, means[row, column] - means[min(means)]
        may_grow = not (self.Cs.given or self.gammas.given) and narrower < len(self.gammas.values)
        if may_grow and gain < self._scores[row, column].std() / 2:
            paths.append(([_CS.index(_PROBE_C)], narrower))
        paths = [([i for i in rows if (i, j) not in self._scores], j) for rows, j in paths]
        return [path for path in paths if path[0]]

    def _rows_from(self, first: int, count: int, column: int) -> range:
        ends = [row + 1 for row, other in self._dead_ends if other == column]
        return range(first, min(first + count, len(self.Cs.values), *ends))

    def _score(self, rows: Sequence[int], columns: Sequence[int]) -> None:
        """Scores these rows of each column. The paths run side by side, which suits cores best."""
        for row, column in product(rows, columns):
            self._scores[row, column] = np.full(self.folds, np.nan)
            self.Cs.include(row)
            self.gammas.include(column)
        paths = list(product(columns, range(self.folds)))
        list(self.pool.map(lambda path: self._follow(path[0], path[1], rows), paths))

    def _time_left(self) -> float | None:
        left = None if self.deadline is None else self.deadline - time.monotonic()
        self.out_of_time |= left is not None and left <= 0
        return left

    def _follow(self, column: int, fold: int, rows: Sequence[int]) -> None:
        self._time_left()
        if self.out_of_time:
            return
        if (column, fold) not in self._models:
            self._models[column, fold] = self.regressor().set_params(gamma=self.gammas.values[column])
        model, ((X, y, fit), (X_test, y_test, score)) = self._models[column, fold], self.parts(fold)
        with _bridge.cancelled_by(self.cancelled):
            for row in rows:
                model.C, model.time_limit = self.Cs.values[row], self._time_left()
                if self.out_of_time or model.fit(X, y, **fit).status_ == "time_limit":
                    self.out_of_time = True
                    return
                self._scores[row, column][fold] = value = self.scorer(model, X_test, y_test, **score)
                if self.verbose:
                    setting = f"C {model.C_:<6g} gamma {model.gamma_:<9.3g} fold {fold}"
                    print(f"[NuLPRCV] {setting}  score {value:.5f}")
                if model.n_terms_ >= np.clip(len(y) / 4, 200, 2000) or model.status_ == "stalled":
                    self._dead_ends.add((row, column))
