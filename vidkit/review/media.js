// Pictures and players. From disk they are files, and a server makes them when they are asked for.

const PHOTO_MS = 600;
// A browser has six connections to a server, and a decision must not wait for one.
const MOST_LOADING = 3;
const NO_CLIP = "This does not play from disk. Run vidkit review on this folder, or scan again with --review-clips.";

function make(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function addressOf(what, asked = {}) {
  return `${SERVER.address}/${what}?${new URLSearchParams({ page: SERVER.page, ...asked })}`;
}

async function ask(url, options = {}) {
  const answer = await fetch(url, { headers: { "X-XSRFToken": SERVER.xsrf }, ...options }).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (answer.redirected) throw new Error("You are logged out. Log in, in another tab.");
  if (!answer.ok) throw new Error(await answer.text());
  return answer;
}

function pictureOf(row, isOther, withTracks) {
  const kind = withTracks || !(row.media.picture || row.media.clean) ? "thumbnail" : "picture";
  return SERVER ? addressOf(kind, { row: row.id, other: isOther ? 1 : "" }) : row.media[kind];
}

let waiting = [], loading = 0;

// Each is an image and its address. Any that were waiting are dropped.
function loadPictures(pictures = waiting) {
  waiting = pictures;
  while (waiting.length && loading < MOST_LOADING) {
    const [image, url] = waiting.shift();
    loading++;
    Object.assign(image, { src: url }).decode().catch(() => (image.alt = "No picture")).then(() => {
      loading--;
      loadPictures();
    });
  }
}

// Plays a row's pieces in turn within `pane`, over and over: clips, parts of sources, or photos.
class Player {
  constructor(pane, row, isOther) {
    this.pane = pane;
    this.poster = pane.firstChild;
    this.video = make("video", { controls: true, playsInline: true, poster: this.poster.src });
    this.photo = make("img", { alt: "" });
    this.note = make("p", { className: "note", textContent: "Loading…" });
    pane.append(this.note);
    this.piecesOf(row, isOther).then((pieces) => this.start(pieces), (error) => this.fail(error.message));
  }

  async piecesOf(row, isOther) {
    if (!SERVER) return row.media.pieces;
    const asked = { row: row.id, other: isOther ? 1 : "" };
    const starts = await (await ask(addressOf("pieces", asked))).json();
    return starts.map((from, piece) => ({ url: addressOf("clip", { ...asked, piece }), from }));
  }

  start(pieces) {
    if (this.isClosed) return;
    const { video } = this;
    this.pieces = pieces;
    if (pieces.length > 1) {
      this.slider = make("input", { type: "range", max: pieces.length - 1, ariaLabel: "Part" });
      this.slider.onchange = () => this.show(Number(this.slider.value));
      this.where = make("output");
      this.pane.append(make("div", { className: "pieces" }, this.slider, this.where));
    }
    video.onended = () => this.advance();
    video.ontimeupdate = () => video.currentTime >= (this.piece.end ?? Infinity) && !video.paused && this.advance();
    video.onerror = () => this.explain();
    // A browser that lacks the picture's codec may still play the sound.
    video.onloadedmetadata = () => (video.videoWidth ? this.started() : this.explain());
    this.show(0);
  }

  show(number) {
    clearTimeout(this.timer);
    const { url, photo, start, from } = (this.piece = this.pieces[(this.number = number)]);
    if (this.slider) {
      this.slider.value = number;
      this.where.value = from === undefined ? `${number + 1} of ${this.pieces.length}` : `from ${clockOf(from)}`;
    }
    if (!url) return this.fail(`${number ? "The rest of this" : "This"} is in a file that this page cannot reach.`);
    this.pane.firstChild.replaceWith(photo ? this.photo : this.video);
    if (photo) {
      this.photo.src = url;
      this.photo.decode().then(() => this.started(), () => this.fail(NO_CLIP));
    } else {
      this.video.src = start ? `${url}#t=${start}` : url;
      this.video.play().catch(() => {}); // It was left for another, or `onerror` tells.
    }
  }

  started() {
    if (this.isClosed) return;
    this.note.remove();
    const next = this.pieces[this.number + 1];
    clearTimeout(this.timer);
    if (this.piece.photo && this.slider && !this.isPaused) this.timer = setTimeout(() => this.advance(), PHOTO_MS);
    // Have it cut while this one plays.
    if (SERVER && next) ask(next.url, { method: "HEAD" }).catch(() => {});
  }

  advance() {
    const next = (this.number + 1) % this.pieces.length;
    if (next || this.piece.photo) return this.show(next);
    this.video.pause();
    if (this.number) this.show(0);
    else {
      this.video.currentTime = this.piece.start ?? 0;
      this.video.play().catch(() => {});
    }
  }

  toggle() {
    this.isPaused = this.piece?.photo ? !this.isPaused : !this.video.paused;
    if (this.piece?.photo) this.started();
    else if (this.isPaused) this.video.pause();
    else this.video.play().catch(() => {});
  }

  explain() {
    if (!SERVER) return this.fail(NO_CLIP);
    ask(this.piece.url).then(() => this.fail("This browser does not play H.264."), (error) => this.fail(error.message));
  }

  fail(message) {
    if (this.isClosed) return;
    this.video.pause();
    this.pane.firstChild.replaceWith(this.poster);
    this.pane.append(Object.assign(this.note, { role: "alert", textContent: message }));
  }

  close() {
    this.isClosed = true;
    clearTimeout(this.timer);
    this.video.onerror = null;
    this.video.removeAttribute("src");
    this.video.load();
    this.pane.replaceChildren(this.poster);
  }
}

function clockOf(seconds) {
  const text = new Date(Math.max(0, Math.round(seconds * 10)) * 100).toISOString();
  return seconds < 3600 ? text.slice(14, 21) : Math.floor(seconds / 3600) + text.slice(13, 19);
}
