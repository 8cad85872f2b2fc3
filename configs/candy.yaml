# emcli fit bayesnet sample_data/candy.csv --spec configs/candy.yaml
# Two bags of candy were mixed, and nobody knows which bag a piece came from (Russell and Norvig).
model: bayesnet
weight: count
network:
  Bag: []
  Flavor: [Bag]
  Wrapper: [Bag]
  Holes: [Bag]
hidden: {Bag: 2}
categories:
  Flavor: [cherry, lime]
  Wrapper: [red, green]
  Holes: [yes, no]
init:
  nodes:
    Bag: {table: [.6, .4]}
    Flavor: {table: [[.6, .4], [.4, .6]]}
    Wrapper: {table: [[.6, .4], [.4, .6]]}
    Holes: {table: [[.6, .4], [.4, .6]]}
