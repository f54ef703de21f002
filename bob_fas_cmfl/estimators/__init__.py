"""The methods, as scikit-learn estimators on arrays of face crops."""
