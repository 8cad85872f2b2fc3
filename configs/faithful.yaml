# emcli fit gmm sample_data/faithful.csv --spec configs/faithful.yaml
model: gmm
k: 1..5
covariance: [full, tied]
columns: [eruptions, waiting]
