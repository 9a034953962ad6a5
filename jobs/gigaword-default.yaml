# The Gigaword set of Dong et al. 2021 (github.com/DM2-ND/InjType, dataset/data), with the default
# speaker. The systems after `default` each differ from it in one way.
task: entities
data:
  dataset: entities
  root: data/entities
  train: gig_shuffled_mention_src_train.txt
  dev: gig_shuffled_mention_src_dev.txt
  test: gig_shuffled_mention_src_test.txt
  target: text
output: runs/gigaword-default
systems:
  - default
  - {name: no-exemplars, method: base, decode: {beam_size: 4, no_repeat: 3}}
  - {name: reconstructor, decode: {word_bonus: 1.25}}
  - name: consensus
    method: base
    decode: {beam_size: 4, no_repeat: 3, exemplar_bonus: 8, word_bonus: 1.25, consensus: 16}
tune:
  space: {word_bonus: [0.5, 1, 1.25, 1.5, 2], lambda: [0.1, 0.3, 0.6]}
  objective: [rouge_2, rouge_l, bleu, fluency]
