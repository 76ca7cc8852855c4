// The list of photos, with who was found in each and who is picked.
import { $, fromTemplate, pointAt } from "./dom.js";

class Photo {
  answer = null; // for this photo alone, with nothing known
  problem = null;
  picked = 0;
  item = fromTemplate("photo-template");

  constructor(file) {
    this.file = file;
    this.item.querySelector(".name").textContent = file.name;
    this.item.querySelector(".remove").ariaLabel = `Remove ${file.name}`;
  }

  get people() {
    return this.answer?.row.people ?? [];
  }

  get isSeen() {
    return Boolean(this.answer ?? this.problem);
  }

  get finding() {
    if (!this.answer) return this.problem ?? "Waiting…";
    const count = this.people.length;
    const children = this.answer.row.skipped.filter(({ reason }) => reason === "child").length;
    const who = children === 1 ? "Someone who looks like a small child is" : `${children} who look like small children are`;
    const leftOut = `${who} left out: the body model is of adults.`;
    if (count === 0) return children ? `${leftOut} If that is wrong, add a photo of them standing.` : "Nobody was found, so it is not used.";
    const found = count === 1 ? "1 person" : `Person ${this.picked + 1} of ${count}`;
    return children ? `${found}. ${leftOut}` : found;
  }

  setAnswer(answer) {
    this.answer = answer;
    pointAt(this.item.querySelector("img"), "src", answer?.files?.overlay);
  }

  draw(isShown) {
    const finding = this.item.querySelector(".finding"), button = this.item.querySelector(".show");
    finding.textContent = this.finding;
    finding.classList.toggle("fault", this.isSeen && !this.people.length);
    button.disabled = !this.people.length;
    button.ariaCurrent = isShown;
  }
}

export class PhotoList {
  all = [];
  #chosen = null;

  constructor(onChange) {
    this.onChange = onChange;
  }

  /** Those with somebody in them. The first is the one shown: the last chosen, or the newest. */
  get views() {
    const usable = this.all.filter((photo) => photo.people.length);
    const shown = usable.includes(this.#chosen) ? this.#chosen : usable.at(-1);
    return shown ? [shown, ...usable.filter((photo) => photo !== shown)] : [];
  }

  add(files) {
    const isNew = (file) => !this.all.some((photo) => isSame(photo.file, file));
    const photos = files.filter(isNew).map((file) => this.#listed(new Photo(file)));
    this.all.push(...photos);
    this.#chosen = photos[0] ?? this.#chosen;
    this.onChange();
  }

  remove(photos) {
    for (const photo of photos) {
      photo.setAnswer(null);
      photo.item.remove();
    }
    this.all = this.all.filter((photo) => !photos.includes(photo));
    $("photos").focus({ preventScroll: true }); // since the button that had the focus is gone
    this.onChange();
  }

  draw() {
    const [shown] = this.views;
    for (const photo of this.all) photo.draw(photo === shown);
    $("start-over").hidden = !this.all.length;
  }

  #listed(photo) {
    photo.item.querySelector(".remove").onclick = () => this.remove([photo]);
    photo.item.querySelector(".show").onclick = () => {
      this.#chosen = photo;
      this.onChange();
    };
    $("photo-list").append(photo.item);
    return photo;
  }
}

function isSame(first, second) {
  return ["name", "size", "lastModified"].every((key) => first[key] === second[key]);
}
