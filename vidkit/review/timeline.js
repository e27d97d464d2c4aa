// Motion's sources, events and doubts, in a lane for each camera.

const LANE = 38, NAME = 16, AXIS = 18, MOST_LANES = 16, LEAST_DRAG = 6, REACH = 5;
const TICKS = [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 10800, 21600, 43200, DAY, 7 * DAY];

// Sources with clock times share one chart, and those without another, where they lie end to end.
class Chart {
  constructor(parent, sources, marks, dated, { picked, zoomed }) {
    this.dated = dated;
    this.sources = sources.filter((row) => Boolean(row.dated) === dated);
    const cameras = [...new Set(this.sources.map((row) => row.cells.camera))];
    // Unrelated clips would get a lane each.
    this.lanes = cameras.length > MOST_LANES || cameras.length === this.sources.length && !dated ? [] : cameras;
    if (!dated) this.layEndToEnd(marks);
    this.marks = marks.filter((row) => row.at !== undefined && Boolean(row.dated) === dated);
    this.whole = [
      this.sources.reduce((least, { at }) => Math.min(least, at), Infinity),
      this.sources.reduce((most, { at, seconds }) => Math.max(most, at + Math.max(seconds, 1)), 0),
    ];
    this.canvas = make("canvas", { hidden: !this.sources.length });
    parent.lastElementChild.before(this.canvas);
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
      else picked(this.under(span[0], Math.floor(offsetY / LANE)));
    };
  }

  layEndToEnd(marks) {
    const ends = new Map(), starts = new Map();
    for (const row of this.sources) {
      const lane = this.laneOf(row);
      Object.assign(row, { at: ends.get(lane) ?? 0, seconds: row.cells.duration_seconds ?? 0 });
      ends.set(lane, row.at + row.seconds);
      starts.set(row.cells.source, row.at);
    }
    for (const row of marks) {
      const { source, start_seconds: start, end_seconds: end } = row.cells;
      if (!row.dated && starts.has(source)) Object.assign(row, { at: starts.get(source) + start, seconds: end - start });
    }
  }

  // `isShown` tells which marks pass the filters.
  show(isShown, current, span) {
    this.shown = this.marks.filter(isShown);
    this.current = current?.at !== undefined && Boolean(current.dated) === this.dated ? current : null;
    const [first, last] = this.whole;
    this.span = span ? [Math.max(span[0], first), Math.min(span[1], last)] : this.whole;
    this.paint();
  }

  laneOf(row) {
    return Math.max(this.lanes.indexOf(row.cells.camera), 0);
  }

  timeAt(x) {
    return this.span[0] + (x / this.width) * (this.span[1] - this.span[0]);
  }

  // The mark that was aimed at; or else, in the source there, its nearest mark or the source itself.
  under(time, lane) {
    const away = ({ at, seconds }) => Math.max(at - time, time - at - seconds, 0);
    const nearest = (rows, reach) =>
      rows.filter((row) => this.laneOf(row) === lane && away(row) <= reach)
        .sort((a, b) => away(a) - away(b) || a.seconds - b.seconds)[0];
    const reach = this.timeAt(REACH) - this.timeAt(0), source = nearest(this.sources, 0) ?? nearest(this.sources, reach);
    const own = this.shown.filter((row) => row.cells.source === source?.cells.source);
    return nearest(own, reach) ?? nearest(this.shown, 0) ?? nearest(own, Infinity) ?? source;
  }

  paint(dragged) {
    if (this.canvas.hidden) return;
    const { canvas, lanes, span: [start, end] } = this;
    const style = getComputedStyle(canvas), colour = (name) => style.getPropertyValue(`--${name}`);
    const width = (this.width = canvas.parentElement.clientWidth);
    const height = Math.max(lanes.length, 1) * LANE + AXIS, scale = width / (end - start);
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const bars = (fill, rows, least, gap = 0) => {
      const drawn = new Set();
      pen.fillStyle = fill;
      for (const row of rows) {
        if (row.at >= end || row.at + row.seconds < start) continue;
        const left = Math.round(Math.min((row.at - start) * scale, width - least));
        const length = Math.max(Math.round(row.seconds * scale) - gap, least), lane = this.laneOf(row);
        // Thousands of bars fall on a few hundred pixels.
        if (drawn.size < drawn.add(`${lane} ${left} ${length}`).size) pen.fillRect(left, lane * LANE + NAME, length, LANE - NAME - 2);
      }
    };
    const having = (...verdicts) => this.sources.filter((row) => verdicts.includes(row.cells.verdict));
    bars(colour("scanned"), having("motion", "empty"), 1, this.dated ? 0 : 1);
    bars(colour("doubted"), having("doubtful"), 2, this.dated ? 0 : 1);
    bars(colour("doubtful"), this.shown.filter((row) => "doubt" in row.cells), 2);
    bars(colour("event"), this.shown.filter((row) => !("doubt" in row.cells)), 2);
    bars(colour("failed"), having("failed"), 4);
    bars(style.color, this.current ? [this.current] : [], 4);
    pen.font = "12px system-ui, sans-serif";
    const remark = this.dated ? "" : " (no clock times: files end to end)";
    (lanes.length ? lanes : ["all cameras"]).forEach((name, lane) => pen.fillText(name + remark, 0, lane * LANE + NAME - 4));
    const least = 80 / scale, tick = TICKS.find((each) => each >= least) ?? Math.ceil(least / DAY) * DAY;
    for (let at = Math.ceil(start / tick) * tick; at < end; at += tick) {
      const x = (at - start) * scale, text = this.label(at, tick);
      pen.fillRect(x, height - AXIS, 1, AXIS);
      if (x + pen.measureText(text).width + 3 < width) pen.fillText(text, x + 3, height - 4);
    }
    pen.fillStyle = "#8884";
    if (dragged) pen.fillRect(dragged[0], 0, dragged[1] - dragged[0], height);
  }

  label(at, tick) {
    const time = new Date(at * 1000).toISOString();
    if (!this.dated) return Math.floor(at / 3600) + time.slice(13, 19);
    return at % DAY ? time.slice(11, tick < 60 ? 19 : 16) : time.slice(0, 10);
  }
}
