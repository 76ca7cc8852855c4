// The photo on show, with a number on each person to pick them by.
import { $, choice, element, pointAt } from "./dom.js";

export class Picker {
  #photo = null;

  constructor(onChange) {
    $("choices").onchange = ({ target }) => {
      this.#photo.picked = Number(target.value);
      onChange();
    };
  }

  draw(photo) {
    const isGroup = photo?.people.length > 1;
    $("picker").hidden = !photo;
    $("people").hidden = $("markers").hidden = !isGroup;
    $("about").textContent = isGroup ? `About person ${photo.picked + 1}` : "About the person";
    // Only then, so that an update takes no button from under the pointer or the focus.
    if (photo && photo !== this.#photo) this.#build(photo);
    this.#photo = photo;
    for (const [place, marker] of [...$("markers").children].entries()) {
      marker.classList.toggle("picked", place === photo?.picked);
    }
  }

  showOverlay({ files }) {
    pointAt($("overlay"), "src", files.overlay);
  }

  #build({ answer, people, picked }) {
    this.showOverlay(answer);
    $("choices").replaceChildren(...people.map((_, place) => choice("person", place, place + 1, place === picked)));
    $("markers").replaceChildren(...people.map((person, place) => marker(person, place, answer.row)));
  }
}

// At the top of their box, and wholly inside the photo.
function marker({ box: [left, top, right] }, place, { width, height }) {
  const label = element("label", { htmlFor: `person-${place}`, textContent: place + 1 });
  const inside = (share) => `clamp(1rem, ${100 * share}%, 100% - 1rem)`;
  label.style.left = inside((left + right) / 2 / width);
  label.style.top = inside(top / height);
  return label;
}
