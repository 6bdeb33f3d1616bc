"""The gate from what users pass to what kernels take."""
