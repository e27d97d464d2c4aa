const NO_CLIP = "This event has no clip that plays here. Run the command again with --review-clips: nothing is scanned again.";
const form = document.getElementById("filters");
const events = [...document.querySelectorAll(".event")].map((card) => ({
  card,
  link: card.firstElementChild,
  camera: Number(card.dataset.camera),
  at: Number(card.dataset.at),
  seconds: Number(card.dataset.seconds),
  still: card.classList.contains("still"),
  dated: Boolean(card.dataset.day),
  labels: Object.entries(JSON.parse(card.dataset.labels)),
  text: card.textContent.toLowerCase(),
}));
const video = Object.assign(document.createElement("video"), { controls: true, playsInline: true });
const failure = Object.assign(document.createElement("p"), { role: "alert", textContent: NO_CLIP });
const charts = [true, false]
  .filter((dated) => files.some((file) => file.dated === dated))
  .map((dated) => new Chart(document.getElementById("timeline"), dated, { picked: play, zoomed }));
let shown = events, current = null, zoom = null;

function stop() {
  if (!current) return;
  video.removeAttribute("src");
  video.load();
  video.remove();
  failure.remove();
  current.card.classList.remove("current");
  current.link.hidden = false;
  current = null;
}

function play(event) {
  if (!event) return;
  stop();
  current = event;
  event.card.classList.add("current");
  if (!event.still) {
    event.link.hidden = true;
    event.card.prepend(Object.assign(video, { src: event.link.href, poster: event.link.firstChild.src }));
    video.play().catch(() => {}); // It was left for another, or `onerror` tells.
  }
  event.card.scrollIntoView({ block: "nearest" });
  draw();
}

function fail() {
  if (!video.isConnected) return;
  video.pause();
  video.remove();
  current.link.hidden = false;
  current.card.append(failure);
}

function step(by) {
  play(shown[current ? shown.indexOf(current) + by : 0]);
}

function zoomed(to) {
  zoom = to;
  form.elements.day.value = "";
  filter();
}

function list(passing) {
  shown = passing;
  const main = document.querySelector("main");
  main.replaceChildren();
  for (let first = 0; first < shown.length; first += BLOCK) {
    const cards = shown.slice(first, first + BLOCK).map((event) => event.card);
    main.appendChild(document.createElement("div")).append(...cards);
  }
}

function filter() {
  const chosen = Object.fromEntries(new FormData(form));
  const { camera, label, score, seconds } = chosen, text = chosen.text.toLowerCase();
  const labelled = ([name, value]) => (!label || name === label) && value >= Number(score);
  const inZoom = (e) => e.dated === zoom.dated && e.at < zoom.span[1] && e.at + e.seconds > zoom.span[0];
  const passing = events.filter(
    (event) =>
      (!camera || event.camera === Number(camera)) &&
      (!zoom || inZoom(event)) &&
      (!(label || Number(score)) || event.labels.some(labelled)) &&
      event.seconds >= Number(seconds) &&
      event.text.includes(text),
  );
  if (!passing.includes(current)) stop();
  if (passing.length !== shown.length || passing.some((event, n) => event !== shown[n])) list(passing);
  form.querySelector("[type=reset]").hidden = !zoom && !Object.values(chosen).some(Boolean);
  draw();
}

function draw() {
  for (const chart of charts) chart.show(shown, current, zoom?.dated === chart.dated && zoom.span);
  const place = current ? `No. ${shown.indexOf(current) + 1} of ` : "";
  const rest = shown.length < events.length ? ` shown, ${events.length - shown.length} hidden` : " shown";
  document.getElementById("count").value = place + shown.length + rest;
}

video.onerror = fail;
// A browser that lacks the picture's codec may still play the sound.
video.onloadedmetadata = () => video.videoWidth || fail();
const days = new Set(events.map((event) => event.card.dataset.day).filter(Boolean));
for (const day of days) form.elements.day.add(new Option(day));
form.elements.day.parentElement.hidden = days.size < 2;
for (const event of events) {
  event.link.onclick = (click) => {
    if (event.still || click.ctrlKey || click.metaKey) return;
    click.preventDefault();
    play(event);
  };
}
form.oninput = ({ target }) => {
  const midnight = Date.parse(target.value) / 1000;
  if (target.name === "day") zoom = midnight ? { dated: true, span: [midnight, midnight + DAY] } : null;
  filter();
};
form.onreset = () => setTimeout(zoomed, 0, null); // The fields are emptied after this event.
form.onsubmit = () => false;
document.getElementById("previous").onclick = () => step(-1);
document.getElementById("next").onclick = () => step(1);
const KEYS = {
  ArrowRight: () => step(1),
  j: () => step(1),
  ArrowLeft: () => step(-1),
  k: () => step(-1),
  Escape: () => (stop(), draw()),
  " ": () => (video.paused ? video.play() : video.pause()),
};
// Captured, so that the arrows do not also seek in a video that was clicked.
document.addEventListener("keydown", (press) => {
  const { key, target } = press;
  if (!KEYS[key] || press.altKey || press.ctrlKey || press.metaKey || target.matches("input, select")) return;
  if (key === " " && (!video.isConnected || target.matches("button, summary, video"))) return;
  press.preventDefault();
  press.stopPropagation();
  KEYS[key]();
}, true);
window.onresize = draw;
filter();
