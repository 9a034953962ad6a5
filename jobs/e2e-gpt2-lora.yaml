# For one GPU: GPT-2 medium with LoRA, at the settings with which Hu et al. 2021 have BLEU 70.4.
# This recipe has not been measured. Theirs also smooths labels, and adapts no attention keys.
task: records
data:
  dataset: e2e
  root: data/e2e
  train: trainset.csv
  dev: devset.csv
  test: testset_w_refs.csv
  target: ref
  grounded: false
output: runs/e2e-gpt2-lora
speaker:
  pretrained: openai-community/gpt2-medium
  lora: {rank: 4, alpha: 32, dropout: 0.1, modules: [c_attn]}
  epochs: 5
  batch_size: 8
  learning_rate: 0.0002
decode: {beam_size: 10, length_penalty: 0.9}
systems: [base, reconstructor, distractor]
resources: {train: {workers: 1, gpus: 1}, tune: {gpus: 1}, generate: {gpus: 1}}
