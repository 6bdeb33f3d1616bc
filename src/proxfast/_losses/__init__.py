"""The formulas of each loss, as a function of the linear predictor."""
