"""A flux-limited survey: distant sources are seen only if they are bright (Malmquist bias).

The sources are simulated: absolute magnitude -20.5 - 1.2 redshift, with a scatter of 1.
"""

import numpy as np
import pandas as pd

import untruncate as ut

rng = np.random.default_rng(0)
redshift = rng.uniform(0.02, 0.3, 20_000)
sources = pd.DataFrame({"redshift": redshift, "magnitude": rng.normal(-20.5 - 1.2 * redshift, 1)})

# The telescope reaches apparent magnitude 19, so each source has a limit of its own.
distance_modulus = 5 * np.log10(4283 * redshift * (1 + redshift)) + 25
sources["faintest"] = 19 - distance_modulus
seen = sources[sources.magnitude <= sources.faintest]

print(f"Least squares says the slope is {np.polyfit(seen.redshift, seen.magnitude, 1)[0]:.2f}\n")
model = ut.regress("magnitude ~ redshift", seen, upper="faintest")
print(model.summary())

assert abs(model.params["redshift"] + 1.2) < 3 * model.stderr["redshift"]
