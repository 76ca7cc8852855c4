// Keeps the screen true to the photos or video, the person picked and what is typed about them.
import { Clip, isVideo } from "./clip.js";
import { $ } from "./dom.js";
import { PhotoList } from "./photos.js";
import { Picker } from "./picker.js";
import { hideResult, markStale, showResult } from "./result.js";
import { reconstruct, track } from "./server.js";

const photos = new PhotoList(update), picker = new Picker(update), clip = new Clip(update);
let pending = new AbortController();
let factsSent = null; // as text, or null once their answer is out of date

document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  const files = [...event.dataTransfer.files];
  if (!files.length) return;
  event.preventDefault();
  add(files);
};
$("photos").onchange = ({ target }) => {
  add([...target.files]);
  target.value = ""; // so that a removed photo can be chosen again
};
$("start-over").onclick = () => {
  for (const field of $("facts").querySelectorAll("input, select")) field.value = "";
  photos.remove(photos.all);
};
$("facts").oninput = () => {
  if (!photos.views.length && !clip.file) return;
  pending.abort();
  factsSent = null;
  markStale(true);
  say(`The ${clip.file ? "motion is" : "measurements are"} out of date.`, { action: "Update" });
};
$("facts").onchange = $("facts").onsubmit = $("units").onchange = (event) => {
  event.preventDefault();
  if (JSON.stringify(facts()) !== factsSent) update(); // Enter is both a change and a submit
};
$("key-form").onsubmit = (event) => {
  event.preventDefault();
  update();
};
$("again").onclick = update;

// A video among photos is listed with them, as a file that cannot be used.
function add(files) {
  const areVideos = files.every(isVideo);
  if (areVideos && files.length > 1) return say("Add one video at a time.", { isFault: true });
  clip.choose(areVideos ? files[0] : null);
  photos.add(areVideos ? [] : files);
}

async function update() {
  pending.abort();
  const { signal } = (pending = new AbortController());
  factsSent = JSON.stringify(facts());
  markStale(true);
  markField(null);
  try {
    if (clip.file) return await follow(signal);
    await findPeople(signal);
    await measure(signal);
  } catch (fault) {
    if (!signal.aborted) showFault(fault);
  }
}

async function follow(signal) {
  clip.show(null);
  $("about").textContent = "About the main person";
  say("Following the people. This can take a few minutes…");
  const answer = await ask(track, clip.file, { height_cm: facts().height_cm }, signal);
  signal.throwIfAborted();
  if (!answer.files) return say("Nobody was found in the video. Add one that shows a whole person.");
  clip.show(answer);
  markStale(false);
  say("");
}

async function findPeople(signal) {
  drawPhotos();
  for (const photo of photos.all.filter((one) => !one.isSeen)) {
    say("Looking for people…");
    try {
      photo.setAnswer(await ask(reconstruct, [photo.file], {}, signal));
    } catch (fault) {
      if (signal.aborted || !fault.isAboutTheUpload) throw fault;
      photo.problem = fault.message;
    }
    signal.throwIfAborted();
    drawPhotos();
  }
}

async function measure(signal) {
  const { views } = photos;
  if (!views.length) {
    hideResult();
    return say(photos.all.length ? "There is nobody to measure. Add a photo of a whole person." : "");
  }
  say("Measuring…");
  const { units, ...known } = facts(), person = views.map((photo) => photo.picked).join();
  const isAnswered = person === "0" && units === "metric" && !Object.values(known).some(Boolean);
  const files = views.map(({ file }) => file);
  const answer = isAnswered ? views[0].answer : await ask(reconstruct, files, { ...known, units, person }, signal);
  const glb = await answer.files.glb.arrayBuffer();
  signal.throwIfAborted();
  picker.showOverlay(answer);
  showResult(answer, glb);
  markStale(false);
  say("");
}

async function ask(route, upload, options, signal) {
  const answer = await route(upload, options, $("key").value.trim(), signal);
  $("key-form").hidden = true;
  return answer;
}

function facts() {
  return Object.fromEntries([...new FormData($("facts"))].map(([name, value]) => [name, value.trim()]));
}

function drawPhotos() {
  const [shown] = photos.views;
  photos.draw();
  picker.draw(shown);
  $("guide").hidden = Boolean(shown);
  if (!shown) hideResult();
}

function showFault({ message, option, needsKey }) {
  factsSent = null;
  hideResult();
  markField(option, message);
  if (needsKey) {
    $("key-form").hidden = false;
    $("key").select();
    $("key").focus();
  }
  say(message, { isFault: true, action: option ? "" : "Try again" });
}

function markField(option, message) {
  for (const field of $("facts").querySelectorAll("[aria-describedby]")) {
    const isWrong = field.name === option;
    field.ariaInvalid = isWrong ? "true" : null;
    $(`${field.id}-fault`).textContent = isWrong ? message : "";
  }
}

function say(text, { isFault = false, action = "" } = {}) {
  $("message").textContent = text;
  $("status").classList.toggle("fault", isFault);
  $("again").textContent = action;
  $("again").hidden = !action;
}
