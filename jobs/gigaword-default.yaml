# The Gigaword set of Dong et al. 2021 (github.com/DM2-ND/InjType, dataset/data), with every
# setting at its default.
task: entities
data:
  dataset: entities
  root: data/entities
  train: gig_shuffled_mention_src_train.txt
  dev: gig_shuffled_mention_src_dev.txt
  test: gig_shuffled_mention_src_test.txt
  target: text
output: runs/gigaword-default
tune: {objective: [rouge_2, rouge_l, bleu, fluency]}
