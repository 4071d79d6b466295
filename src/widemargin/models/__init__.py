"""Fitted models as plain arrays: training, prediction, probabilities and tuning."""
