"""TF-IDF and linear models: the baselines to beat. Predicting needs only numpy and scipy."""

from wholedoc.models.linear.fitting import check, fit
from wholedoc.models.linear.model import load

__all__ = ["check", "fit", "load"]
