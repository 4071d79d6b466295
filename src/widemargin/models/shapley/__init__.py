"""The Shapley values of single kernel values, which a model's contributions add up."""
