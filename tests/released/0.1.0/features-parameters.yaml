source: /data/in/record.pkl
output_dir: /data/out/features
loader: youtube8m
loader_options: {max_len: 4, overflow: truncate, labels: optional, any_width: false,
  num_classes: 3862}
vocabulary: null
