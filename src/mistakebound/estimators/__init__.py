"""The scikit-learn estimators. Nothing below this package imports scikit-learn."""
