"""What a linear regression reads of a table: the means and covariances of its values and flags."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tableleak.arrays import Floats, Ints
from tableleak.privacy import Rows
from tableleak.redraw.model.aims import Aims
from tableleak.redraw.model.margin import Margin, Scale
from tableleak.redraw.model.sparing import without_chance

_SEEN = 8000  # proposals that settle the centres and the correlations
_FURTHEST = 5  # standard deviations at which a value is cut off
_SMALLEST_FLAG = 0.03
_COLLINEAR = 0.003  # added to each variance, so that a column which others fix adds nothing


@dataclass(frozen=True)
class Moments:
    """Turns a row into its plain values and flags, made uncorrelated, and into their products."""

    numbers: Mapping[str, Margin]
    labels: Mapping[str, tuple[Margin, Ints]]
    """Each column of labels, with the states that have a flag."""
    centres: Floats
    spreads: Floats
    turn: Floats

    @classmethod
    def of(cls, margins: Mapping[str, Margin], pool: Rows, weights: Floats, most: int) -> Self:
        """Return the moments of at most so many values and flags. Values come first."""
        numbers = dict([(x, own) for x, own in margins.items() if _varies(own)][:most])
        least = np.append(_flag_shares(margins), np.full(most + 1, _SMALLEST_FLAG))[
            most - len(numbers)
        ]
        labels = {
            name: (own, np.argsort(-own.shares[:-2])[1:count])
            for name, own in margins.items()
            if own.scale is Scale.LABEL and (count := (own.shares[:-2] > least).sum()) > 1
        }
        flags = sum(len(states) for _, states in labels.values())
        ends = [(own.low, own.high - own.low) for own in numbers.values()] + [(0.0, 1.0)] * flags
        lows, ranges = np.array(ends).reshape(-1, 2).T
        moments = cls(numbers, labels, lows, ranges, np.eye(len(ends)))
        seen, weights = {name: pool[name][:_SEEN] for name in (*numbers, *labels)}, weights[:_SEEN]
        for _ in range(2 if ends else 0):  # the second pass has blanks near the mean
            plain = moments._plain(seen)
            means = weights @ plain / weights.sum()
            covariance = ((plain - means).T * weights) @ (plain - means) / weights.sum()
            scales = np.sqrt(covariance.diagonal()) + 1e-6
            correlation = covariance / np.outer(scales, scales) + _COLLINEAR * np.eye(len(ends))
            moments = replace(
                moments,
                centres=moments.centres + means * moments.spreads,
                spreads=moments.spreads * scales,
                turn=np.linalg.inv(np.linalg.cholesky(correlation)).T,
            )
        return moments

    def white(self, rows: Rows) -> Floats:
        """Return the values and flags, uncorrelated and with a variance of about 1."""
        white: Floats = self._plain(rows) @ self.turn
        return white

    def __call__(self, rows: Rows) -> Floats:
        """Return the white values, their squares and their products."""
        white = np.ascontiguousarray(self.white(rows).T, np.float32)
        parts: list[Floats] = [white, (white**2 - 1) / 2]
        parts += [white[place] * white[:place] for place in range(1, len(white))]
        return np.vstack(parts).T

    def spared(self, gaps: Floats, error: float, people: float, aims: Aims) -> Floats:
        """Return the gaps between real and proposed moments, less ties that chance explains."""
        size, root = len(self.turn), np.linalg.inv(self.turn.T)
        white = np.diag(1 + 2 * gaps[size : 2 * size])
        white[np.tril_indices(size, -1)] = gaps[2 * size :]
        variances, axes = np.linalg.eigh(white)
        covariance = root @ (axes * variances.clip(0.2)) @ axes.T @ root.T
        names = [*self.numbers, *(x for x, (_, states) in self.labels.items() for _ in states)]
        owners = np.array([names.index(name) for name in names])
        is_favoured = np.array([name in aims.favoured for name in names])
        change = without_chance(covariance, owners, error, people, is_favoured) - covariance
        change = self.turn.T @ change @ self.turn
        parts = np.zeros(size), change.diagonal() / 2, change[np.tril_indices(size, -1)]
        spared: Floats = gaps + np.concatenate(parts)
        return spared

    def _plain(self, rows: Rows) -> Floats:
        columns = [rows[x].clip(own.low, own.high)[:, None] for x, own in self.numbers.items()]
        columns += [own.states(rows[x])[:, None] == at for x, (own, at) in self.labels.items()]
        plain: Floats = np.nan_to_num((np.hstack(columns) - self.centres) / self.spreads)
        return plain.clip(-_FURTHEST, _FURTHEST)


def count_inputs(margins: Mapping[str, Margin]) -> tuple[int, int]:
    """Return how many columns of numbers or dates vary, and how many flags the labels have."""
    return sum(map(_varies, margins.values())), len(_flag_shares(margins))


def _varies(margin: Margin) -> bool:
    return margin.scale is not Scale.LABEL and margin.high > margin.low


def _flag_shares(margins: Mapping[str, Margin]) -> Floats:
    """Return the falling shares of the common labels, other than each column's commonest."""
    labels = (np.sort(own.shares[:-2])[:-1] for own in margins.values() if own.scale is Scale.LABEL)
    shares = np.concatenate([np.zeros(0), *labels])
    return np.sort(shares[shares > _SMALLEST_FLAG])[::-1]
