"""Forward folds, baselines, intervals and the choice of method."""
