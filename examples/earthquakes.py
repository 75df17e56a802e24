"""Earthquake magnitudes: the b-value from a catalogue that misses small events.

It is simulated with b = 1, detection that rises around magnitude 2.5, and rounding to 0.1.
"""

import numpy as np
from scipy.special import ndtr

import untruncate as ut

rng = np.random.default_rng(0)
quakes = 1 + rng.exponential(1 / np.log(10), 200_000)
catalogue = quakes[rng.random(len(quakes)) < ndtr((quakes - 2.5) / 0.2)].round(1)

naive = np.log10(np.e) / (catalogue.mean() - catalogue.min() + 0.05)
print(f"Taking the smallest magnitude as the limit gives b = {naive:.2f}\n")

fit = ut.fit(catalogue, family="exponential")
b, error = fit.params.iloc[0] / np.log(10), fit.stderr.iloc[0] / np.log(10)
print(f"{fit.summary()}\n\nb = {b:.2f} +- {error:.2f}")

assert abs(b - 1) < 3 * error
