# t5-small fine-tuned on part of E2E, within half an hour of one CPU core.
task: records
data:
  dataset: e2e
  root: data/e2e
  train: trainset.csv
  dev: devset.csv
  test: testset_w_refs.csv
  target: ref
  grounded: false
output: runs/e2e-t5
speaker: {pretrained: google-t5/t5-small, pairs: 3000, epochs: 1, learning_rate: 0.001, dropout: 0}
decode: {beam_size: 5, belief: uniform}
systems: [base, reconstructor, distractor]
tune:
  space: {lambda: [0.1, 0.3, 0.5, 0.7, 0.9], alpha: [0.5]}
