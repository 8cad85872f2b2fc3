# emcli fit hmm sample_data/weather.txt --spec configs/weather.yaml
# Alice hears what Bob did each day, and guesses the weather where he lives.
model: hmm
k: 2
names: [Rainy, Sunny]
categories:
  symbol: [walk, shop, clean]
init:
  start: [.6, .4]
  transitions: [[.7, .3], [.4, .6]]
  columns:
    symbol:
      probabilities: [[.1, .4, .5], [.6, .3, .1]]
