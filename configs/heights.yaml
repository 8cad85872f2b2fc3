# emcli fit gmm sample_data/heights.csv --spec configs/heights.yaml
model: gmm
k: 2
names: [women, men]
init:
  weights: [.5, .5]
  means: [[160], [180]]
  covariances: [[[100]], [[100]]]
