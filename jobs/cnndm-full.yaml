# Shen et al. 2019 on the whole of CNN/Daily Mail, at the sizes of Chen and Bansal 2018, for GPUs.
# It has been run only on 200 articles, with one system and one trial, and cut down by:
#   --set 'resources={}' --set data.vocabulary=500 --set speaker.width=16
#   --set listener.width=16 --set extractor.width=16
task: summary
data:
  dataset: cnndm
  root: data/cnndm
  train: train*.parquet
  dev: validation*.parquet
  test: test*.parquet
  vocabulary: 30000
output: runs/cnndm-full
speaker: {width: 256, epochs: 6, batch_size: 128, learning_rate: 0.002}
listener: {width: 256, epochs: 6, batch_size: 128, learning_rate: 0.002}
extractor: {width: 256, epochs: 3, learning_rate: 0.001}
actor_critic: {epochs: 1, learning_rate: 0.0002}
systems: [lead3, inputs, base-no-rl, base, ensemble, reconstructor, distractor]
tune:
  space:
    lambda: [0.1, 0.3, 0.5, 0.7, 0.9]
    alpha: [0.2, 0.5, 1, 2]
    belief: [bayes, uniform]
    beam_size: [5, 10, 20]
  objective: rouge_l
resources:
  train: {workers: 1, gpus: 1}
  tune: {gpus: 0.25}
  generate: {gpus: 0.25}
