"""The estimators, in scikit-learn's contract."""
