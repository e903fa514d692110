"""The warnings of a solve."""


class ConvergenceWarning(RuntimeWarning):
    """A solve stopped before its residual was small enough."""


class ImbalanceWarning(RuntimeWarning):
    """A constant was taken from the source of a floating piece, which had no solution otherwise."""
