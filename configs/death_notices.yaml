# emcli fit mixture sample_data/death_notices.csv --spec configs/death_notices.yaml
model: mixture
k: 2
family: poisson
weight: days
