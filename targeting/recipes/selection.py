"""Which features a model may use (user modelling, sections 7.2, 7.5 and 7.6)."""

import warnings
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from scipy.special import rel_entr

from clickstream.blocks import Mask
from modules.builtin import Feature
from targeting.matrices import Floats, Matrix, largest, rows_having


def by_type(names: Sequence[Feature], drop_types: Sequence[str]) -> Mask:
    """
    >>> by_type([("ad_view.item", "7"), ("ad_view.category", "Cars")], ["*.item"]).tolist()
    [False, True]
    """
    types = {feature_type for feature_type, _ in names}
    dropped = {each for each in types if any(fnmatchcase(each, pattern) for pattern in drop_types)}
    return np.array([feature_type not in dropped for feature_type, _ in names], np.bool_)


def by_existence(positives: Matrix, negatives: Matrix, min_positives: int, min_negatives: int) -> Mask:
    return (rows_having(positives) >= min_positives) & (rows_having(negatives) >= min_negatives)


def mutual_information(positives: Matrix, negatives: Matrix) -> Floats:
    """In nats, between the label and whether an example has each feature."""
    having = np.array([rows_having(positives), rows_having(negatives)])
    totals = np.array([[positives.shape[0]], [negatives.shape[0]]])
    joint = np.array([having, totals - having]) / max(totals.sum(), 1)
    independent = joint.sum(axis=0, keepdims=True) * joint.sum(axis=1, keepdims=True)
    information: Floats = rel_entr(joint, independent).sum(axis=(0, 1))
    return information


def white_list(informations: Iterable[Floats], allowed: Mask, top: int) -> Mask:
    """The union of each campaign's `top` most informative features."""
    listed = np.zeros_like(allowed)
    for information in informations:
        listed[largest(information * allowed, top)] = True
    return listed


def by_l1(features: Matrix, positive: Mask, cost: float) -> Mask:
    kept: Mask = fit_svm(features, positive, cost, penalty="l1", dual=False)[0] != 0
    return kept


def fit_svm(features: Matrix, positive: Mask, cost: float, **options: Any) -> tuple[Floats, float]:
    """A linear SVM by LIBLINEAR, each class weighted by the inverse of its size."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    if features.shape[1] == 0 or positive.all() or not positive.any():
        return np.zeros(features.shape[1]), 0.0
    svm = LinearSVC(C=cost, class_weight="balanced", random_state=0, tol=1e-2, **options)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        svm.fit(features, positive)
    return svm.coef_[0], float(svm.intercept_[0])
