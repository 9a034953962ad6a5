# Dong et al. 2021 on their NYT set (github.com/DM2-ND/InjType, dataset/data).
task: entities
data:
  dataset: entities
  root: data/entities
  train: nyt_shuffled_mention_src_train.txt
  dev: nyt_shuffled_mention_src_dev.txt
  test: nyt_shuffled_mention_src_test.txt
  target: text
  vocabulary: 4000
output: runs/nyt
speaker: {width: 128, epochs: 12, learning_rate: 0.006, dropout: 0.15}
systems: [seq2seq, seqattn, copynet, injtype, injtype-no-mp, injtype-no-nlu, default]
tune:
  space: {word_bonus: [1, 1.5, 2, 2.4]}
  objective: [rouge_2, rouge_l, bleu]
