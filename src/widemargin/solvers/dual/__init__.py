"""The dual problem of the kernel machines, and block SMO, which solves it."""
