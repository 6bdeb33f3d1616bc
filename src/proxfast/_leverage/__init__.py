"""Leave-one-out predictions and degrees of freedom, from the rows' leverages."""
