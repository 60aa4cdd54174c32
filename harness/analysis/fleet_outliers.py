"""Cards that differ from their identical peers by more than measuring, tuning or the usual scatter explains."""

import numpy as np
import pandas as pd
from scipy.special import chdtri, ndtri, stdtrit

from harness.analysis.gate import FALSE_ALARM
from harness.analysis.stats import MEDIAN_ERROR

PEERS = ["model", "api", "driver", "like"]
FEWEST = 3  # of two cards, neither is the odd one
MAD_TO_SIGMA = 1.4826
# A median tells about as much of a variance as the mean of this share of the values.
MEDIAN_EFFICIENCY = 0.37


def testable(readings: pd.DataFrame) -> pd.DataFrame:
    """The readings that have a spread and enough peers. `group` numbers the peers."""
    t = readings[readings.rounds > 1]
    t = t.assign(group=t.groupby(PEERS).ngroup())
    t = t.assign(cards=t.groupby("group").speed.transform("size"))
    return t[t.cards >= FEWEST]


def outliers(t: pd.DataFrame) -> pd.DataFrame:
    """Of the `testable` readings, with `ratio` to the peers' median speed and `doubt`, empty if it is confirmed."""
    if t.empty:
        return t.assign(ratio=1.0, doubt="")

    def typical(values: pd.Series, *among: pd.Series) -> pd.Series:
        return values.groupby(list(among or [t.group])).transform("median")

    gap = t.speed - typical(t.speed)
    limit = np.log1p(t.threshold / 100)
    tail = FALSE_ALARM / len(t) / 2

    # Five rounds say little of a card's noise. Take the most of: its own, its peers', and its peers' scaled
    # by how noisy this card is over all its figures.
    own, freedom = t.spread**2, t.rounds - 1
    scaled = own * freedom / chdtri(freedom, 0.5)  # so that the median is the variance
    pooled = typical(scaled).clip(lower=1e-18)
    noise = np.maximum(own, pooled * typical(scaled / pooled, t.host, t.card).clip(lower=1))
    error = MEDIAN_ERROR * np.sqrt((noise + MEDIAN_ERROR**2 * pooled / t.cards) / t.rounds)
    real = gap.abs() - limit > -stdtrit(np.maximum(freedom, MEDIAN_EFFICIENCY * freedom * t.cards), tail) * error
    unusual = gap.abs() > -ndtri(tail) * MAD_TO_SIGMA * typical(gap.abs())

    # Tuning is a measurement too. The gap must hold against the cards that came to the same configuration.
    alike = t.groupby(["group", "config"]).speed.transform("size")
    holds = (t.speed - typical(t.speed, t.group, t.config)) * np.sign(gap) > limit * np.where(alike == 2, 0.5, 1)
    doubt = np.where(holds, "", "it was tuned to " + t.config + ", so the tuning may be the cause; retry with --config")
    doubt = np.where(t.busy, "it was busy with other work", doubt)
    return t.assign(ratio=np.exp(gap), doubt=doubt)[real & unusual]
