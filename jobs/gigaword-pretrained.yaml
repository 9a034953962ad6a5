# The pretrained baselines of Dong et al. 2021, on a small part of their Gigaword set.
task: entities
data:
  dataset: entities
  root: data/entities
  train: gig_shuffled_mention_src_train.txt
  dev: gig_shuffled_mention_src_dev.txt
  test: gig_shuffled_mention_src_test.txt
  target: text
  vocabulary: 30000
output: runs/gigaword-pretrained
decode: {beam_size: 1, no_repeat: 3}
systems:
  - name: gpt2
    method: base
    speaker: {pretrained: distilbert/distilgpt2, pairs: 1400, epochs: 1, batch_size: 4, dropout: 0}
  - name: unilm-method
    method: base
    speaker: {pretrained: google-bert/bert-base-uncased, pairs: 700, epochs: 1, batch_size: 4, dropout: 0, learning_rate: 0.0001}
