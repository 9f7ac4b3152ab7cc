"""Classification, one pair of classes at a time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from .._bridge import Array, KernelFunction, public
from .base import require_targets
from .labels import ClassWeight, read_class_weight, read_labels
from .svr import QuadraticProgramme

if TYPE_CHECKING:
    from .. import _core
    from .._core import _Report


class PairwiseClassifier(ClassifierMixin, QuadraticProgramme):
    """What the three classifiers share.

    Parameters
    ----------
    class_weight : dict, "balanced" or None
        Factors on the classes' sample weights. "balanced" gives every class the same total.
    decision_function_shape : "ovr" or "ovo"
        With three classes or more, whether `decision_function` has a column for each class or for
        each pair. The fit is always by pairs.

    Attributes
    ----------
    classes_, class_weight_
        The labels, and the factor on each one's weights.
    """

    class_weight: ClassWeight
    decision_function_shape: str
    classes_: Array

    def _data(self, given: Any, X: Any, y: Any) -> dict[str, Any]:
        require_targets(self, y)
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise ValueError(
                f'decision_function_shape must be "ovr" or "ovo", got {self.decision_function_shape!r}'
            )
        self.classes_, data = read_labels(y)
        return data

    def _core_params(self) -> dict[str, Any]:
        return super()._core_params() | {"class_weight": read_class_weight(self.class_weight, self.classes_)}

    def _adopt(self, model: _core.Model, report: _Report) -> None:
        super()._adopt(model, report)
        self.class_weight_ = np.array(report.class_weight)
        self.n_iter_ = np.array(report.iterations, dtype=np.int32)
        self.objective_ = self._by_pair(report.objective)

    @staticmethod
    def _by_pair(values: Any) -> Any:
        return float(values[0]) if len(values) == 1 else np.array(values)

    def decision_function(self, X: Any) -> Array:
        """Of shape (n,) for two classes; else a column for each class ("ovr") or pair ("ovo")."""
        if self.decision_function_shape == "ovr" and len(getattr(self, "classes_", ())) > 2:
            return self._query("scores", X)
        decisions = self._query("decisions", X)
        return decisions[:, 0] if len(self.classes_) == 2 else decisions

    def predict(self, X: Any) -> Array:
        """The class with the most votes, or the most probable one if there are probabilities.

        Tied votes go to the larger sum of decision values.
        """
        places = self._query("classes", X)
        return self.classes_.take(places.astype(np.intp))


def _has_probabilities(estimator: ProbabilisticClassifier) -> bool:
    if not estimator.probability:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class ProbabilisticClassifier(PairwiseClassifier):
    """What `SVC` and `NuSVC` share.

    Parameters
    ----------
    probability : bool
        Whether to fit `predict_proba`, by cross-validation. `predict` is then the most probable class,
        and `intercept_` moves if the held-out rows show that even odds lie elsewhere. The
        probabilities are those of the weighted rows, class weights included.
    break_ties : bool
        Has no effect: tied votes are always broken.
    random_state : int, RandomState or None
        Has no effect: nothing is random, not even the folds.
    """

    probability: bool

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`. The largest is that of `predict`'s class."""
        if self.__sklearn_is_fitted__() and not self._model.has_probabilities:
            raise NotFittedError("predict_proba is not available when fitted with probability=False")
        return self._query("probabilities", X)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`, which is always finite."""
        return np.log(self.predict_proba(X))


@public
class SVC(ProbabilisticClassifier):
    """C-support vector classification, with the parameters and attributes of `sklearn.svm.SVC`.

    Parameters
    ----------
    C : float
        The cost of a unit of margin violation. A larger C regularises less. `np.inf` is the hard
        margin, and raises `NotSeparableError` if the classes overlap.
    """

    _name = "SVC"

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | KernelFunction = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        power: float = 1.0,
        probability: bool = False,
        class_weight: ClassWeight = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        max_iter: int = -1,
        time_limit: float | None = None,
        memory_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


@public
class NuSVC(ProbabilisticClassifier):
    """ν-support vector classification, with the parameters and attributes of `sklearn.svm.NuSVC`.

    Parameters
    ----------
    nu : float in (0, 1]
        At most this fraction of each pair's weight, class weights included, lies inside the margin or
        beyond it. It can be at most twice the lighter class's share.
    """

    _name = "NuSVC"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: str | KernelFunction = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        power: float = 1.0,
        probability: bool = False,
        class_weight: ClassWeight = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        max_iter: int = -1,
        time_limit: float | None = None,
        memory_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


@public
class NearestPointSVC(PairwiseClassifier):
    """Classification by the nearest points of two classes' convex hulls in feature space.

    The boundary bisects the shortest segment between the hulls, and the decision function is ±1
    at its ends. The kernel must be positive semidefinite.

    Parameters
    ----------
    C : float
        The soft margin costs (C/2) Σ wᵢ ξᵢ², which is the hard margin on K + diag(1/(Cw)).
        `np.inf` is the hard margin, and raises `NotSeparableError` if the hulls meet.
    gamma : float, "adaptive", "scale" or "auto"
        "adaptive" is "scale" on X / `column_scales_`, in which every column has one spread.
    solver : "auto" or "kallman"
        "kallman" is Kallman's iteration, which converges much more slowly.
    tol : float
        The fraction by which `lower_bound_` may be below `distance_`.

    Attributes
    ----------
    distance_, lower_bound_
        Upper and lower bounds on the distance between the hulls. At finite C it is measured in the
        space of K + diag(1/(Cw)). With three classes or more there is one for each pair.
    margin_
        Half of `distance_`.
    error_bound_
        The segment that was found is within this of the shortest one.
    weights_
        The two nearest points, as weights on the support vectors that sum to 1 in each class. With
        three classes or more there is a row for each pair.
    """

    _name = "NearestPointSVC"
    _sparse_dual = False

    def __init__(
        self,
        C: float = 1.0,
        *,
        kernel: str | KernelFunction = "rbf",
        gamma: float | str = "adaptive",
        degree: int = 3,
        coef0: float = 0.0,
        power: float = 1.0,
        solver: str = "auto",
        class_weight: ClassWeight = None,
        decision_function_shape: str = "ovr",
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        max_iter: int = -1,
        time_limit: float | None = None,
        memory_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def _adopt(self, model: _core.Model, report: _Report) -> None:
        super()._adopt(model, report)
        hulls = report.hulls
        self.distance_ = self._by_pair([hull["distance"] for hull in hulls])
        self.lower_bound_ = self._by_pair([hull["lower_bound"] for hull in hulls])
        self.error_bound_ = self._by_pair([hull["error_bound"] for hull in hulls])
        self.margin_ = self.distance_ / 2

    @property
    def weights_(self) -> Array:
        weights = abs(self._model.coefficients_by_decision).toarray()
        weights *= np.reshape(self.distance_, (-1, 1)) ** 2 / 2
        return weights[0] if len(weights) == 1 else weights
