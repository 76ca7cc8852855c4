// Sends the photos, and shows the answer.
import { Viewer } from "./viewer.js";

const PREVIEW_HEIGHT = 640, PREVIEW_MAX_PHOTO_WIDTH = 1400;
const $ = (id) => document.getElementById(id);
const viewer = new Viewer($("body"));
let pending = new AbortController();

document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  $("photos").files = event.dataTransfer.files;
  $("form").requestSubmit();
});
$("photos").addEventListener("change", () => $("form").requestSubmit());
$("form").addEventListener("submit", (event) => {
  event.preventDefault();
  reconstruct([...$("photos").files]).catch((error) => {
    if (error.name !== "AbortError") say(`The request failed: ${error.message}`, true);
  });
});

async function reconstruct(files) {
  pending.abort();
  pending = new AbortController();
  $("result").hidden = true;
  if (!files.length) return say("Choose a photo first.", true);
  $("chosen").textContent = files.map((file) => file.name).join(", ");
  say("Working…");
  const body = new FormData(), key = $("key").value.trim();
  for (const file of files) body.append("image", file);
  body.append("height_cm", $("height").value);
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const { signal } = pending;
  const answer = await fetch("v1/reconstruct?format=all", { method: "POST", body, headers, signal });
  if (answer.status === 401) {
    $("key-field").hidden = false;
    return say("Enter this server's API key.", true);
  }
  if (!answer.ok) return say((await answer.json()).error, true);
  const views = Number(answer.headers.get("X-Views"));
  if (!views) return say("Nobody was found. Try a photo of the whole body.", true);
  await show(await answer.formData());
  const used = files.length > 1 ? `Somebody was found in ${views} of ${files.length} photos. ` : "";
  say(used + ($("height").value ? "" : "A photo does not show size: give the height to narrow the ranges."));
}

async function show(parts) {
  const row = JSON.parse(await parts.get("json").text());
  for (const [kind, file] of parts) {
    URL.revokeObjectURL($(kind).href);
    $(kind).href = URL.createObjectURL(file);
  }
  // Only the preview's first panel is shown, since the 3D view replaces the others.
  const ratio = row.width / row.height, frame = $("overlay-frame").style;
  frame.aspectRatio = Math.min(ratio, PREVIEW_MAX_PHOTO_WIDTH / PREVIEW_HEIGHT);
  frame.maxWidth = `${27 * ratio}rem`;
  $("overlay").src = $("png").href;
  $("model").textContent = `Model ${row.model_id}`;
  $("measurements").replaceChildren();
  for (const [name, { value, low, high }] of Object.entries(row.people[0].shape.measurements)) {
    const words = name.split("_"), unit = words.pop(), line = $("measurements").insertRow();
    const range = `${low.toFixed()} to ${high.toFixed()}`;
    for (const text of [words.join(" "), `${value.toFixed()} ${unit}`, range]) {
      line.insertCell().textContent = text;
    }
  }
  $("result").hidden = false;
  viewer.show(await parts.get("glb").arrayBuffer());
}

function say(text, isFault = false) {
  $("message").textContent = text;
  $("message").classList.toggle("fault", isFault);
}
