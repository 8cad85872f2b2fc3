# emcli fit regression sample_data/coffee.csv --spec configs/coffee.yaml
# Simulated ratings: each person rates six coffees, and belongs to one segment.
model: regression
k: 2
response: rating
predictors: [price, brand]
shared: [organic]
group: person
covariates: [age]
