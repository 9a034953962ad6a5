# ViGGO (github.com/jjuraska/slug2slug, data/video_game) with every setting at its default.
task: records
data:
  dataset: viggo
  root: data/viggo
  train: train.csv
  dev: valid.csv
  test: test.csv
  target: ref
output: runs/viggo
