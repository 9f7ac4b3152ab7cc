"""The lean models: a few terms of a learned kernel, on data as it is."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_random_state

from .. import _bridge, _core
from .._bridge import Array, public, tables
from .._distributed import in_memory, is_lazy, lazily
from .._distributed.score import LazyScore
from .base import CoreEstimator, TubeMixin, require_targets
from .labels import ClassWeight, read_class_weight, read_labels

if TYPE_CHECKING:
    from .._core import _Report, _Resources


class LeanModel(CoreEstimator):
    """What the two lean models share.

    Parameters
    ----------
    max_terms : int or "auto"
        The most kernel terms that the model may have. "auto" is the smallest size that is about as
        good as any on held-out rows, and at most 256.
    tol : float
        The relative duality gap that the finish must reach. A miss raises `ConvergenceWarning`.
    random_state : int, RandomState or None
        Seeds the learning. A seed gives the same model at any number of threads.
    verbose : int
        1 prints progress and the time left a few times a second, and 2 every line.

    Attributes
    ----------
    n_terms_
        The number of kernel terms. It is 0 where a linear model does as well.
    feature_importances_
        Each column's share of the variance of the model's output. They sum to 1, unless the model is
        a constant.
    left_out_
        A table's columns that could not be used, such as identifiers, with the reason for each.
    duality_gap_, objective_
        The finish's relative gap and its objective. The gap certifies the coefficients for the kernel
        that was learned, and says nothing about the kernel itself.
    status_, n_iter_, history_
        How the fit ended, the finish's passes over the rows, and the progress of both halves.
    """

    _takes_tables = True

    random_state: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: ArrayLike | None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the kernel, then solve for the coefficients. Only the ratios of the weights matter.

        If X is a Dask array or dataframe, only a sample of it comes to this process.
        """
        if not is_lazy(X):
            return self._fit(X, *in_memory(y, sample_weight))
        from .._distributed.fit import fit
        from .._distributed.rows import Rows

        require_targets(self, y)
        fit(self, Rows.of(X, y, sample_weight))
        return self

    def _rows(self, X: Any, reset: bool) -> Any:
        if not reset:
            if encoder := self._encoder:
                rows = _bridge.dense(X) if hasattr(X, "tocsr") else X
                return tables.read(rows, encoder, "feature_names_in_" in vars(self))
            return super()._rows(X, reset)
        if _bridge.is_ready(X) or not tables.is_table(X):
            return super()._rows(X, reset)
        table, names = tables.read(X), tables.names(X)
        self.n_features_in_ = table.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if names:
            self.feature_names_in_ = np.array(names, dtype=object)
        return table

    def _seed(self) -> int:
        seed = self.random_state
        return int(seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31))

    def _core_params(self) -> dict[str, Any]:
        return super()._core_params() | {"random_state": self._seed()}

    def _solve(self, X: Any, data: dict[str, Any], resources: _Resources) -> _core.Model:
        params = _bridge.dumps(self._core_params())
        data = {"partitions": None} | data | {"y": data["y"][:, None] if data["y"].ndim == 1 else data["y"]}
        return _core.fit_lean(self._name, params, self._query_input(X), data, resources)

    def _adopt(self, model: _core.Model, report: _Report) -> None:
        super()._adopt(model, report)
        importances = np.array(report.lean["importances"], dtype=np.float64)
        self.feature_importances_ = importances / (importances.sum() or 1)
        self.left_out_ = dict(model.encoder.left_out()) if model.encoder else {}
        self.duality_gap_: float = report.gap
        self.objective_ = float(np.sum(report.objective))
        self.n_iter_ = int(np.max(report.iterations))

    @property
    def _encoder(self) -> _core.Encoder | None:
        return self._model.encoder


@public
class LeanRegressor(LazyScore, TubeMixin, RegressorMixin, LeanModel):
    """Regression with a few terms of a kernel that is learned from the data, finished by ν-LPR.

    X needs no preparation. It may be an array in any units, a sparse matrix, or a pandas, polars or
    Arrow table with gaps, text, booleans and dates. y may have several columns, which share the terms.

    Parameters
    ----------
    nu : float in (0, 1]
        At most this fraction of the training rows lies outside the tube.
    loss : "auto", "tube" or "squared"
        "tube" predicts the centre of ν-LPR's tube, which resists outliers, and "squared" the mean.
        "auto" keeps the tube unless squared error predicts clearly better, as on a skewed target.
    quantiles : sequence of float or None
        The rising levels, in (0, 1), of the quantiles for `predict_quantiles`.

    Attributes
    ----------
    loss_
        "tube" or "squared".
    epsilon_
        The tube's half-width, for each column of y if it has several.
    """

    _name = "LeanRegressor"

    def __init__(
        self,
        max_terms: int | str = "auto",
        nu: float = 0.5,
        loss: str = "auto",
        quantiles: Sequence[float] | None = None,
        random_state: Any = 0,
        *,
        tol: float = 1e-6,
        time_limit: float | None = None,
        memory_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _data(self, given: Any, X: Any, y: Any) -> dict[str, Any]:
        require_targets(self, y)
        return {"y": np.require(check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"), None, "A")}

    def _adopt(self, model: _core.Model, report: _Report) -> None:
        super()._adopt(model, report)
        self.loss_: str = report.lean["loss"]
        self.epsilon_: Any = model.epsilons[0] if len(model.epsilons) == 1 else np.array(model.epsilons)

    @lazily
    def predict(self, X: Any) -> Array:
        """The prediction for each row, of shape (n,), or (n, columns) if y had several."""
        values = self._query("responses", X)
        return values[:, 0] if values.shape[1] == 1 else values

    predict_tube = lazily(TubeMixin.predict_tube)

    @lazily
    def predict_quantiles(self, X: Any) -> Array:
        """A column for each of `quantiles`. They never cross."""
        return self._query("quantiles", X)


@public
class LeanClassifier(LazyScore, ClassifierMixin, LeanModel):
    """Classification with a few terms of a kernel that is learned from the data.

    X needs no preparation, as for `LeanRegressor`. The probabilities are calibrated on held-out rows,
    and `predict` is always the most probable class.

    Parameters
    ----------
    class_weight : dict, "balanced" or None
        Factors on the classes' sample weights. The probabilities are those of the weighted rows.

    Attributes
    ----------
    classes_, class_weight_
        The labels, and the factor on each one's weights.
    """

    _name = "LeanClassifier"

    class_weight: ClassWeight
    classes_: Array

    def __init__(
        self,
        max_terms: int | str = "auto",
        class_weight: ClassWeight = None,
        random_state: Any = 0,
        *,
        tol: float = 1e-6,
        time_limit: float | None = None,
        memory_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def _data(self, given: Any, X: Any, y: Any) -> dict[str, Any]:
        require_targets(self, y)
        self.classes_, data = read_labels(y)
        return data

    def _core_params(self) -> dict[str, Any]:
        return super()._core_params() | {"class_weight": read_class_weight(self.class_weight, self.classes_)}

    def _adopt(self, model: _core.Model, report: _Report) -> None:
        super()._adopt(model, report)
        self.class_weight_ = np.array(report.class_weight)

    @lazily
    def decision_function(self, X: Any) -> Array:
        """The logits: of shape (n,) for the second of two classes, and else a column for each class."""
        logits = self._query("decisions", X)
        return logits[:, 0] if logits.shape[1] == 1 else logits

    @lazily
    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`."""
        return self._query("probabilities", X)

    @lazily
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        return log_softmax(self._query("scores", X), axis=1)

    @lazily
    def predict(self, X: Any) -> Array:
        """The most probable class."""
        places = self._query("classes", X)
        return self.classes_.take(places.astype(np.intp))
