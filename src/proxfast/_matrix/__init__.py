"""The design matrix, behind interfaces that hide how it is stored."""
