"""From rows to a model: class pairs, folds, probabilities, paths along C, checkpoints."""
