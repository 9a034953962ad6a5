# The E2E data set (github.com/tuetschek/e2e-dataset) with every setting at its default.
task: records
data:
  dataset: e2e
  root: data/e2e
  train: trainset.csv
  dev: devset.csv
  test: testset_w_refs.csv
  target: ref
output: runs/e2e-default
