"""A range-restricted correlation: how well does the test predict grades among all applicants?

Only admitted students are on file, and the admission rule is not. The rows are simulated from a
population with means 500 and 3.0 and correlation 0.6, kept if test_score + 200 gpa >= 1100.
"""

from pathlib import Path

import pandas as pd

import untruncate as ut

admitted = pd.read_csv(Path(__file__).with_name("admissions_simulated.csv"))
print(f"Correlation among the admitted: {admitted.corr().iloc[0, 1]:.2f}\n")
print(ut.detect(admitted, rng=0).summary(), end="\n\n")

fit = ut.fit(admitted)
print(fit.summary())

correlation = fit.derived().loc["corr[test_score, gpa]"]
assert correlation.lower < 0.6 < correlation.upper
