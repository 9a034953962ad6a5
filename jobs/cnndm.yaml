# Shen et al. 2019 on part of CNN/Daily Mail, cut down for two CPU cores.
task: summary
data:
  dataset: cnndm
  root: data/cnndm
  train: train.parquet
  dev: validation.parquet
  test: test.parquet
  vocabulary: 5000
output: runs/cnndm
speaker: {width: 128, epochs: 3, learning_rate: 0.005}
listener: {width: 96, epochs: 1, learning_rate: 0.005}
extractor: {width: 128, epochs: 2}
systems: [lead3, inputs, base-no-rl, base, ensemble, reconstructor, distractor]
