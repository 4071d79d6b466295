"""Standing in for `sklearn.svm`, and converting fitted models to and from it."""
