// MOG2 with one thread for each pixel. The host defines MODES, CHANNELS, PIXEL and MOST_FRAMES.
//
// The order of the arithmetic is OpenCV's; compile with fused multiply-add off. Modes are indexed
// only by the counters of unrolled loops, so that they live in registers for a whole launch.

#define UNROLLED _Pragma("unroll")
#define INLINED static __device__ __forceinline__

constexpr int COLOURS = CHANNELS < 3 ? CHANNELS : 3;  // A fourth channel has no say in masks.
constexpr float EPSILON = 1.1920929e-7f;

struct Params {
  float variance_threshold, match_threshold, background_ratio, initial_variance;
  float min_variance, max_variance, shadow_threshold, shadow_value;
};

// Each weight loses `least`, and a mode that is left with less is dropped.
struct Step { float rate, least; };
struct Steps { Step of[MOST_FRAMES]; };

struct Colour { float of[CHANNELS]; };
struct Mode { float weight; Colour mean; float variance; };
struct Mixture { int count; Mode modes[MODES]; };

// A pixel's column of the table: its count, then each mode's weight, means and variance.
struct Column {
  float* top;
  long long pixels;
  __device__ float& at(int mode, int value) const {
    return top[(1 + mode * (CHANNELS + 2) + value) * pixels];
  }
};

INLINED Mixture load(Column column) {
  Mixture mixture = {int(*column.top), {}};
  UNROLLED for (int m = 0; m < MODES; m++) {
    if (m >= mixture.count) continue;
    Mode& mode = mixture.modes[m];
    mode.weight = column.at(m, 0);
    UNROLLED for (int c = 0; c < CHANNELS; c++) mode.mean.of[c] = column.at(m, 1 + c);
    mode.variance = column.at(m, 1 + CHANNELS);
  }
  return mixture;
}

INLINED void store(Column column, const Mixture& mixture, int former_count) {
  *column.top = mixture.count;
  UNROLLED for (int m = 0; m < MODES; m++) {
    const Mode& mode = mixture.modes[m];
    if (m < mixture.count) {
      column.at(m, 0) = mode.weight;
      UNROLLED for (int c = 0; c < CHANNELS; c++) column.at(m, 1 + c) = mode.mean.of[c];
      column.at(m, 1 + CHANNELS) = mode.variance;
    } else if (m < former_count) {
      column.at(m, 0) = 0.f;
    }
  }
}

INLINED float squared_distance(const Colour& mean, float scale, const Colour& pixel) {
  float difference = scale * mean.of[0] - pixel.of[0];
  float distance = difference * difference;
  UNROLLED for (int c = 1; c < COLOURS; c++) {
    difference = scale * mean.of[c] - pixel.of[c];
    distance += difference * difference;
  }
  return distance;
}

INLINED void pull(Mode& mode, float share, float distance, const Colour& pixel, const Params& params) {
  UNROLLED for (int c = 0; c < CHANNELS; c++) {
    mode.mean.of[c] -= share * (mode.mean.of[c] - pixel.of[c]);
  }
  mode.variance += share * (distance - mode.variance);
  if (mode.variance < params.min_variance) mode.variance = params.min_variance;
  if (mode.variance > params.max_variance) mode.variance = params.max_variance;
}

// Moves the mode at `place` past every mode that is not heavier than `weight`.
INLINED void move_up(Mixture& mixture, int place, float weight) {
  UNROLLED for (int m = MODES - 1; m > 0; m--) {
    if (m > place) continue;
    if (weight < mixture.modes[m - 1].weight) {
      place = 0;
    } else {
      const Mode above = mixture.modes[m - 1];
      mixture.modes[m - 1] = mixture.modes[m];
      mixture.modes[m] = above;
    }
  }
}

// Adds a mode at the pixel's value, in place of the last one if the mixture is full.
INLINED void add_mode(Mixture& mixture, const Colour& pixel, Step step, const Params& params) {
  if (mixture.count < MODES) mixture.count++;
  const Mode added = {mixture.count == 1 ? 1.f : step.rate, pixel, params.initial_variance};
  UNROLLED for (int m = 0; m < MODES; m++) {
    if (m < mixture.count - 1) {
      mixture.modes[m].weight *= 1.f - step.rate;
    } else {
      mixture.modes[m] = added;
    }
  }
  move_up(mixture, mixture.count - 1, step.rate);
}

// Updates the mixture with the pixel, and tells whether that is background.
INLINED bool learn(Mixture& mixture, const Colour& pixel, Step step, const Params& params) {
  bool background = false;
  int matched_place = -1;
  float matched_weight = 0.f, total = 0.f;
  UNROLLED for (int m = 0; m < MODES; m++) {
    if (m >= mixture.count) continue;
    Mode& mode = mixture.modes[m];
    mode.weight = (1.f - step.rate) * mode.weight - step.least;
    if (matched_place < 0) {
      const float distance = squared_distance(mode.mean, 1.f, pixel);
      const bool near = distance < params.variance_threshold * mode.variance;
      background |= near && total < params.background_ratio;
      if (distance < params.match_threshold * mode.variance) {
        matched_place = m;
        matched_weight = mode.weight += step.rate;
        pull(mode, step.rate / mode.weight, distance, pixel, params);
      }
    }
    if (mode.weight < step.least) {
      mode.weight = 0.f;
      mixture.count--;
    }
    total += mode.weight;
  }
  if (matched_place > 0) move_up(mixture, matched_place, matched_weight);

  const float scale = total > EPSILON ? 1.f / total : 0.f;
  UNROLLED for (int m = 0; m < MODES; m++) mixture.modes[m].weight *= scale;
  if (matched_place < 0 && step.rate > 0.f) add_mode(mixture, pixel, step, params);
  return background;
}

// Whether the pixel is a darker copy of a background mode.
INLINED bool is_shadow(const Mixture& mixture, const Colour& pixel, const Params& params) {
  float total = 0.f;
  UNROLLED for (int m = 0; m < MODES; m++) {
    if (m >= mixture.count) return false;
    const Mode& mode = mixture.modes[m];
    float along = 0.f, length = 0.f;
    UNROLLED for (int c = 0; c < COLOURS; c++) {
      along += pixel.of[c] * mode.mean.of[c];
      length += mode.mean.of[c] * mode.mean.of[c];
    }
    if (length == 0.f) return false;
    if (along <= length && along >= params.shadow_threshold * length) {
      const float ratio = along / length;
      const float limit = params.variance_threshold * mode.variance * ratio * ratio;
      if (squared_distance(mode.mean, ratio, pixel) < limit) return true;
    }
    total += mode.weight;
    if (total > params.background_ratio) return false;
  }
  return false;
}

extern "C" __global__ void update(float* __restrict__ table, const long long pixels,
                                  const Params params, const PIXEL* __restrict__ frames,
                                  const int frame_count, const Steps steps,
                                  unsigned char* __restrict__ masks) {
  const long long index = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= pixels) return;
  const Column column = {table + index, pixels};
  Mixture mixture = load(column);
  const int former_count = mixture.count;
  frames += index * CHANNELS;
  masks += index;

  // Each frame is fetched a turn early, so that the wait for memory hides behind the arithmetic.
  PIXEL next[CHANNELS];
  UNROLLED for (int c = 0; c < CHANNELS; c++) next[c] = frames[c];
  for (int frame = 0; frame < frame_count; frame++, masks += pixels) {
    Colour pixel;
    UNROLLED for (int c = 0; c < CHANNELS; c++) pixel.of[c] = next[c];
    if (frame + 1 < frame_count) {
      frames += pixels * CHANNELS;
      UNROLLED for (int c = 0; c < CHANNELS; c++) next[c] = frames[c];
    }
    if (learn(mixture, pixel, steps.of[frame], params)) {
      *masks = 0;
    } else {
      const bool shadow = params.shadow_value != 255.f && is_shadow(mixture, pixel, params);
      *masks = shadow ? (unsigned char)params.shadow_value : 255;
    }
  }
  store(column, mixture, former_count);
}

// The weighted mean of the modes that are background.
extern "C" __global__ void background(float* __restrict__ table, const long long pixels,
                                      const Params params, PIXEL* __restrict__ image) {
  const long long index = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= pixels) return;
  const Column column = {table + index, pixels};
  Colour sum = {};
  float total = 0.f;
  for (int m = 0; m < int(*column.top) && total <= params.background_ratio; m++) {
    const float weight = column.at(m, 0);
    UNROLLED for (int c = 0; c < CHANNELS; c++) sum.of[c] += weight * column.at(m, 1 + c);
    total += weight;
  }
  UNROLLED for (int c = 0; c < CHANNELS; c++) {
    const float mean = sum.of[c] * (total > EPSILON ? 1.f / total : 0.f);
    image[index * CHANNELS + c] = sizeof(PIXEL) == 1 ? rintf(fmaxf(fminf(mean, 255.f), 0.f)) : mean;
  }
}
