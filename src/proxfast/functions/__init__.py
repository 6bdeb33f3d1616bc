"""Functions that offer a value, a gradient or a proximal operator."""
