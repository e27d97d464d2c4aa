const form = document.getElementById("filters");
const events = [...document.querySelectorAll(".event")].map((card) => ({
  ...card.dataset,
  card,
  at: Number(card.dataset.at),
  seconds: Number(card.dataset.seconds),
  labels: Object.entries(JSON.parse(card.dataset.labels)),
  text: card.textContent.toLowerCase(),
}));
const LANE = 34, AXIS = 18;
const STEPS = [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 10800, 21600, 43200, 86400, 604800];
let shown = events, current = null;

function close() {
  const video = current?.card.querySelector("video");
  video?.pause();
  video?.remove();
  current?.card.classList.remove("current");
  if (current) current.card.querySelector("button").hidden = false;
  current = null;
}

function play(event) {
  if (!event) return;
  close();
  current = event;
  const { card, clip } = event, thumbnail = card.querySelector("button");
  card.classList.add("current");
  if (clip) {
    const video = document.createElement("video");
    const poster = thumbnail.firstChild.src;
    Object.assign(video, { src: clip, poster, controls: true, autoplay: true, playsInline: true });
    video.onerror = () => {
      video.remove();
      thumbnail.hidden = false;
      event.clip = null;
      const note = card.querySelector("p").appendChild(document.createElement("small"));
      note.textContent = "This video does not play here. Scan with --event-clips to save clips.";
    };
    thumbnail.hidden = true;
    card.prepend(video);
  }
  card.scrollIntoView({ block: "nearest" });
  draw();
}

function step(by) {
  play(shown[current ? shown.indexOf(current) + by : 0]);
}

function filter() {
  const { camera, day, label, score, seconds, text } = Object.fromEntries(new FormData(form));
  const labelled = ([name, value]) => (!label || name === label) && value >= Number(score);
  shown = events.filter((event) => {
    const passes =
      (!camera || event.camera === camera) &&
      (!day || event.day === day) &&
      (!(label || Number(score)) || event.labels.some(labelled)) &&
      event.seconds >= Number(seconds) &&
      event.text.includes(text.toLowerCase());
    if (event.card.hidden === passes) event.card.hidden = !passes;
    return passes;
  });
  if (current?.card.hidden) close();
  document.getElementById("count").value = `${shown.length} of ${events.length}`;
  draw();
}

// Sources with clock times share one chart, and those without share another.
function draw() {
  const timeline = document.getElementById("timeline"), day = form.elements.day.value;
  const midnight = Date.parse(day) / 1000;
  const inDay = ([, at, seconds]) => !day || (at < midnight + 86400 && at + seconds > midnight);
  timeline.replaceChildren();
  for (const dated of [true, false]) {
    const files = spans.filter((span) => span[4] === dated && inDay(span));
    const marks = shown.filter((event) => Boolean(event.day) === dated);
    if (files.length) chart(timeline, files, marks, dated);
  }
}

function chart(parent, files, marks, dated) {
  const names = [...new Set(files.map(([camera]) => camera))];
  // A card of unrelated clips would give a lane to each.
  const lanes = names.length > 16 ? ["all cameras"] : names;
  const lane = (camera) => Math.max(lanes.indexOf(camera), 0);
  const start = files.reduce((least, [, at]) => Math.min(least, at), Infinity);
  const length = files.reduce((most, [, at, seconds]) => Math.max(most, at + seconds - start), 1);
  const canvas = parent.appendChild(document.createElement("canvas"));
  const width = parent.clientWidth, height = lanes.length * LANE + AXIS;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d"), ink = getComputedStyle(parent).color;
  const x = (at) => ((at - start) / length) * width;
  const bar = (colour, camera, at, seconds) => {
    pen.fillStyle = colour;
    pen.fillRect(x(at), lane(camera) * LANE + 15, Math.max((seconds / length) * width, 2), LANE - 17);
  };
  pen.scale(devicePixelRatio, devicePixelRatio);
  for (const [camera, at, seconds, verdict] of files) {
    bar(verdict === "doubtful" ? "#f2a60088" : "#8884", camera, at, seconds);
  }
  for (const event of marks) bar("#1a73e8", event.camera, event.at, event.seconds);
  if (marks.includes(current)) bar(ink, current.camera, current.at, current.seconds);
  Object.assign(pen, { fillStyle: ink, font: "12px system-ui, sans-serif" });
  lanes.forEach((name, place) => pen.fillText(name, 0, place * LANE + 11));
  const least = (length / width) * 80;
  const tick = STEPS.find((each) => each >= least) ?? Math.ceil(least / 86400) * 86400;
  for (let at = Math.ceil(start / tick) * tick; at < start + length; at += tick) {
    const time = new Date(at * 1000).toISOString();
    const hour = time.slice(11, tick < 60 || !dated ? 19 : 16);
    pen.fillRect(x(at), height - AXIS, 1, AXIS);
    pen.fillText(dated && at % 86400 === 0 ? time.slice(0, 10) : hour, x(at) + 3, height - 4);
  }
  canvas.onclick = ({ offsetX, offsetY }) => {
    const away = (event) => Math.abs(x(event.at + event.seconds / 2) - offsetX);
    const inLane = marks.filter((event) => lane(event.camera) === Math.floor(offsetY / LANE));
    play(inLane.sort((a, b) => away(a) - away(b))[0]);
  };
}

const days = new Set(events.map((event) => event.day).filter(Boolean));
for (const day of days) form.elements.day.add(new Option(day));
form.elements.day.parentElement.hidden = days.size < 2;
for (const event of events) event.card.querySelector("button").onclick = () => play(event);
form.oninput = filter;
form.onsubmit = () => false;
document.getElementById("previous").onclick = () => step(-1);
document.getElementById("next").onclick = () => step(1);
document.onkeydown = (press) => {
  const by = { ArrowRight: 1, j: 1, n: 1, ArrowLeft: -1, k: -1, p: -1 }[press.key];
  if (!by || press.altKey || press.ctrlKey || press.metaKey) return;
  if (press.target.matches("input, select")) return;
  press.preventDefault();
  step(by);
};
window.onresize = draw;
filter();
