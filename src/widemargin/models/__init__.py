"""Fitted models as plain arrays: prediction, probabilities, compression and LIBSVM's form."""
