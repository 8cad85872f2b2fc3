# emcli fit mixture sample_data/coins.csv --spec configs/coins.yaml
# Two coins (Do and Batzoglou 2008): each row is ten tosses of one of them, picked with even chances.
model: mixture
k: 2
family: binomial
init:
  weights: [.5, .5]
  columns:
    tosses:
      probabilities: [.6, .5]
fixed: [weights]
