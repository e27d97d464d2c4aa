source: /data/in/walk.mp4
output_dir: /data/out/clips
decoder: null
decoder_options: {}
sampler: tsn
sampler_options: {segments: 2, frames_per_segment: 1, train: false}
transform: r2plus1d
transform_options: {normalize: false}
seed: 4
epoch: 0
frame_range: null
model: null
weights: KINETICS400_V1
onnx_normalizes: null
model_output: labels
top_k: 5
class_names: null
device: auto
