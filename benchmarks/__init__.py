"""The asv suite, and the races against other libraries."""
