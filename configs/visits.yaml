# emcli fit regression sample_data/visits.csv --spec configs/visits.yaml
# Simulated visits to a doctor, over a different number of years for each patient.
model: regression
k: 2
family: poisson
response: visits
predictors: [age]
exposure: years
