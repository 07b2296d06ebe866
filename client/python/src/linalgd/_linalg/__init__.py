"""`client.linalg`: SciPy's interface, as one job for each call."""

from numpy.linalg import LinAlgError

from linalgd._linalg.decompositions import Decompositions
from linalgd._linalg.factors import Factors
from linalgd._linalg.resident import ResidentFactor
from linalgd._linalg.solvers import Solvers
from linalgd._linalg.warning import warning_class

__all__ = ["Linalg", "ResidentFactor"]


class Linalg(Solvers, Factors, Decompositions):
    """Stands in for `scipy.linalg`, with its signatures, defaults, promotions and exceptions.

    A handle goes wherever an array does. The `overwrite_*` arguments are ignored, since no
    argument is ever written. Complex data raises `NotImplementedError`.
    """

    LinAlgError = LinAlgError

    @property
    def LinAlgWarning(self) -> type[Warning]:
        """SciPy's own class if SciPy is installed, so that a program's filters go on working."""
        return warning_class()
