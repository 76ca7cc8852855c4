// A video: its tracked people played back, and their files.
import { $, choice, element, pointAt } from "./dom.js";
import { Skeletons } from "./skeletons.js";

const VIDEO_NAME = /\.(mp4|m4v|mov|avi|mkv|webm)$/i;

export const isVideo = (file) => file.type.startsWith("video/") || VIDEO_NAME.test(file.name);

export class Clip {
  file = null;
  #answer = null;
  #skeletons = new Skeletons($("skeletons"));

  constructor(onChange) {
    $("clip-remove").onclick = () => {
      this.choose(null);
      $("photos").focus({ preventScroll: true }); // since the button that had the focus is gone
      onChange();
    };
    $("tracks").onchange = ({ target }) => this.#pick(Number(target.value));
    const follow = (_, { mediaTime }) => {
      this.#skeletons.seek(mediaTime);
      $("player").requestVideoFrameCallback(follow);
    };
    $("player").requestVideoFrameCallback(follow);
  }

  /** While there is a video, the photos wait out of sight. */
  choose(file) {
    this.file = file;
    $("clip-name").textContent = file?.name ?? "";
    document.querySelector("main").classList.toggle("of-clip", Boolean(file));
    this.show(null);
  }

  show(answer) {
    this.#answer = answer;
    for (const card of document.querySelectorAll(".motion")) card.hidden = !answer;
    pointAt($("player"), "src", answer?.files.mp4);
    $("player").load();
    if (!answer) return;
    const { row, notes } = answer;
    $("clip-notes").replaceChildren(...notes.map((note) => element("li", { textContent: note })));
    $("tracks").replaceChildren(...row.tracks.map(({ id }, place) => choice("track", place, id, place === 0)));
    $("whose").hidden = row.tracks.length < 2;
    $("model").textContent = `Model ${row.model_id}.`;
    this.#pick(0);
    if (!matchMedia("(prefers-reduced-motion)").matches) $("player").play().catch(() => {}); // its button remains
  }

  #pick(place) {
    const { row: { tracks }, files } = this.#answer, track = tracks[place];
    for (const link of $("clip-downloads").children) {
      const file = files[`${track.id}.${link.dataset.part}`] ?? files[link.dataset.part];
      pointAt(link, "href", file);
      link.download = file.name;
    }
    const { currentTime } = $("player"), times = track.times_s;
    if (currentTime < times[0] || currentTime > times.at(-1)) $("player").currentTime = times[0];
    this.#skeletons.show(tracks, track);
  }
}
