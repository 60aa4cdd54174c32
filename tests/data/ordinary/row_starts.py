import numpy as np


def row_starts(lengths, rows):
    return np.cumsum([0, *np.resize(lengths, rows)]).astype(int)
