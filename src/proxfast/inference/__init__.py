"""How far a selection and its coefficients can be trusted."""
