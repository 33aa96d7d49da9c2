"""The classifier as one would script it in scikit-learn, for the tests and the benchmark."""

from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

QUADRATIC = {"kernel": "poly", "degree": 2, "coef0": 1, "class_weight": "balanced"}


def pipeline(*, missing=False):
    steps = [StandardScaler(), PCA(0.95, svd_solver="full"), SVC(**QUADRATIC)]
    return make_pipeline(*[SimpleImputer()] * missing, *steps)
