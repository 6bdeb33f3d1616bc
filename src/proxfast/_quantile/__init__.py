"""Quantile regression, whose loss has no Hessian for the engine to use."""
