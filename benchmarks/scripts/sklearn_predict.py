"""Labels and posteriors to CSV with pandas and scikit-learn. Arguments: an emcli fit, data, the output file."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.mixture import GaussianMixture

fit, data, output = sys.argv[1:]
parameters = json.loads(Path(fit).read_text())["parameters"]
model = GaussianMixture(len(parameters["weights"]))
model.weights_, model.means_ = np.array(parameters["weights"]), np.array(parameters["means"])
model.precisions_cholesky_ = np.linalg.inv(np.linalg.cholesky(parameters["covariances"])).mT

posteriors = model.predict_proba(pd.read_csv(data).to_numpy())
table = pd.DataFrame(posteriors).add_prefix("p_")
table.insert(0, "label", posteriors.argmax(axis=1))
table.to_csv(output, index=False)
