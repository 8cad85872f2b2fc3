# emcli fit dfactor sample_data/job_survey.csv --spec configs/job_survey.yaml
# Simulated answers from 1 to 5. A confirmatory model: each factor acts on three items.
model: dfactor
names: [Rewards, People]
correlated: true
family: ordinal
columns: [pay, benefits, security, team, manager, respect]
zero_effects:
  Rewards: [team, manager, respect]
  People: [pay, benefits, security]
