const LANE = 38, NAME = 16, AXIS = 18, MOST_LANES = 16, LEAST_DRAG = 6, DAY = 86400;
const TICKS = [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 10800, 21600, 43200, DAY, 7 * DAY];

// A lane for each camera. Sources with clock times share one chart, and those without another.
class Chart {
  constructor(parent, dated, { picked, zoomed }) {
    this.dated = dated;
    this.files = files.filter((file) => file.dated === dated);
    this.canvas = parent.appendChild(document.createElement("canvas"));
    const own = [...new Set(this.files.map((file) => file.camera))];
    // A card of unrelated clips would give a lane to each.
    this.lanes = own.length > MOST_LANES ? [] : own;
    this.whole = [
      this.files.reduce((least, { at }) => Math.min(least, at), Infinity),
      this.files.reduce((most, { at, seconds }) => Math.max(most, at + Math.max(seconds, 1)), 0),
    ];
    let from = null;
    this.canvas.onpointerdown = ({ offsetX, pointerId }) => {
      from = offsetX;
      this.canvas.setPointerCapture(pointerId);
    };
    this.canvas.onpointermove = ({ offsetX }) => from === null || this.paint([from, offsetX]);
    this.canvas.onpointercancel = () => {
      from = null;
      this.paint();
    };
    this.canvas.onpointerup = ({ offsetX, offsetY }) => {
      if (from === null) return;
      const span = [from, offsetX].sort((a, b) => a - b).map((x) => this.timeAt(x));
      const isDrag = Math.abs(offsetX - from) >= LEAST_DRAG;
      from = null;
      if (isDrag) zoomed({ dated, span });
      else picked(this.nearest(span[0], Math.floor(offsetY / LANE)));
    };
  }

  show(events, current, span) {
    this.events = events.filter((event) => event.dated === this.dated);
    this.current = current?.dated === this.dated ? current : null;
    const [first, last] = this.whole;
    this.span = span ? [Math.max(span[0], first), Math.min(span[1], last)] : this.whole;
    this.paint();
  }

  laneOf({ camera }) {
    return Math.max(this.lanes.indexOf(camera), 0);
  }

  timeAt(x) {
    return this.span[0] + (x / this.width) * (this.span[1] - this.span[0]);
  }

  nearest(time, lane) {
    const away = ({ at, seconds }) => Math.max(at - time, time - at - seconds);
    const inLane = this.events.filter((event) => this.laneOf(event) === lane);
    return inLane.sort((a, b) => away(a) - away(b))[0];
  }

  paint(dragged) {
    const { canvas, lanes, span: [start, end] } = this;
    const style = getComputedStyle(canvas), colour = (name) => style.getPropertyValue(`--${name}`);
    const width = (this.width = canvas.parentElement.clientWidth);
    const height = Math.max(lanes.length, 1) * LANE + AXIS, scale = width / (end - start);
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const bars = (fill, items, least) => {
      pen.fillStyle = fill;
      pen.beginPath();
      for (const item of items) {
        const top = this.laneOf(item) * LANE + NAME, length = Math.max(item.seconds * scale, least);
        pen.rect(Math.min((item.at - start) * scale, width - least), top, length, LANE - NAME - 2);
      }
      pen.fill();
    };
    const inView = (item) => item.at < end && item.at + item.seconds >= start;
    const having = (...verdicts) => this.files.filter((f) => inView(f) && verdicts.includes(f.verdict));
    bars(colour("scanned"), having("motion", "empty"), 1);
    bars(colour("doubtful"), having("doubtful"), 2);
    bars(colour("found"), this.events, 2);
    bars(colour("failed"), having("failed"), 4);
    bars(style.color, this.current ? [this.current] : [], 4);
    pen.font = "12px system-ui, sans-serif";
    const names = lanes.length ? lanes.map((camera) => cameras[camera]) : ["all cameras"];
    const remark = this.dated ? "" : " (no clock times: files end to end)";
    names.forEach((name, lane) => pen.fillText(name + remark, 0, lane * LANE + NAME - 4));
    const least = 80 / scale, tick = TICKS.find((each) => each >= least) ?? Math.ceil(least / DAY) * DAY;
    for (let at = Math.ceil(start / tick) * tick; at < end; at += tick) {
      const x = (at - start) * scale, text = this.label(at, tick);
      pen.fillRect(x, height - AXIS, 1, AXIS);
      if (x + pen.measureText(text).width + 3 < width) pen.fillText(text, x + 3, height - 4);
    }
    pen.fillStyle = colour("scanned");
    if (dragged) pen.fillRect(dragged[0], 0, dragged[1] - dragged[0], height);
  }

  label(at, tick) {
    const time = new Date(at * 1000).toISOString();
    if (!this.dated) return Math.floor(at / 3600) + time.slice(13, 19);
    return at % DAY ? time.slice(11, tick < 60 ? 19 : 16) : time.slice(0, 10);
  }
}
