"""Writes admissions_simulated.csv. The applicants are simulated, not real people."""

from pathlib import Path

import numpy as np

MEAN, SD, CORRELATION = np.array([500.0, 3.0]), np.array([100.0, 0.4]), 0.6

rng = np.random.default_rng(2)
cov = np.outer(SD, SD) * [[1, CORRELATION], [CORRELATION, 1]]
applicants = rng.multivariate_normal(MEAN, cov, 5000, method="cholesky")
admitted = applicants[applicants @ [1, 200] >= 1100]
np.savetxt(
    Path(__file__).with_name("admissions_simulated.csv"),
    admitted,
    fmt=["%.3f", "%.5f"],
    delimiter=",",
    header="test_score,gpa",
    comments="",
)
