"""Ridge regression by one factorisation, for every alpha, response and fold."""
