# Dong et al. 2021 on their Gigaword set (github.com/DM2-ND/InjType, dataset/data).
task: entities
data:
  dataset: entities
  root: data/entities
  train: gig_shuffled_mention_src_train.txt
  dev: gig_shuffled_mention_src_dev.txt
  test: gig_shuffled_mention_src_test.txt
  target: text
  vocabulary: 3000
output: runs/gigaword
speaker: {width: 128, epochs: 10, learning_rate: 0.006, dropout: 0.15}
systems: [seq2seq, seqattn, copynet, injtype, injtype-no-mp, injtype-no-nlu, default]
tune: {objective: [rouge_2, rouge_l, bleu]}
