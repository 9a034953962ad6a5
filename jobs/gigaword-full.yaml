# Dong et al. 2021 on their Gigaword set, with the paper's decoder and width. The other sizes are
# those of the authors' release. Its scores and its running time have not been measured.
task: entities
data:
  dataset: entities
  root: data/entities
  train: gig_shuffled_mention_src_train.txt
  dev: gig_shuffled_mention_src_dev.txt
  test: gig_shuffled_mention_src_test.txt
  target: text
  vocabulary: 20000
output: runs/gigaword-full
speaker: {decoder: bahdanau, width: 256, epochs: 30, batch_size: 32, learning_rate: 0.001, dropout: 0.5}
systems: [seq2seq, seqattn, copynet, injtype, injtype-no-mp, injtype-no-nlu, default]
tune: {objective: [rouge_2, rouge_l, bleu]}
