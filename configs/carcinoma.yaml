# emcli fit lca sample_data/carcinoma.csv --spec configs/carcinoma.yaml
# The prior keeps the probabilities off 0 and 1.
model: lca
k: 3
prior: 1
