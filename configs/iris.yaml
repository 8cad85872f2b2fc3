# emcli fit kmeans sample_data/iris.csv --spec configs/iris.yaml
model: kmeans
k: 3
