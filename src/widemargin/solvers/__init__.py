"""The dual problem, its solvers and the certificate."""
