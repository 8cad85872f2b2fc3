# emcli fit lca sample_data/gss82.csv --spec configs/gss82_direct_effect.yaml
# The interviewer gave both of these ratings, so they are associated within classes too.
model: lca
k: 2
prior: 1
direct_effects: [[UNDERSTA, COOPERAT]]
