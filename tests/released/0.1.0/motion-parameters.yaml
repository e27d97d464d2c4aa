source: /data/in/walk.mp4
output_dir: /data/out/motion
decoder: null
decoder_options: {}
subtractor: mog2
subtractor_options: {history: 3000, variance_threshold: 25.0, background_ratio: 0.75,
  detect_shadows: true, shadow_threshold: 0.62, shadow_value: 127, modes: 5, match_threshold: 9.0,
  initial_variance: 25.0, min_variance: 12.0, max_variance: 150.0, complexity_reduction: 0.05,
  device: auto, threads: 0}
max_side_pixels: 320
watch: []
ignore: []
watch_image: null
ignore_image: null
smoothing_pixels: 5
closing_pixels: 5
fill_holes: true
min_object_percent: 0.03
learn_seconds: 10.0
warmup_seconds: 0.0
min_event_seconds: 0.25
merge_gap_seconds: 1.5
max_pause_seconds: 15.0
padding_seconds: 0.25
event_clips: false
overlay_video: false
save_model: false
resume: null
