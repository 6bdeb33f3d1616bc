"""The options of a fit, checked: its family, its penalty, and what may be combined."""
