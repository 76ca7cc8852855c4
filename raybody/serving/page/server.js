// Calls the API, and puts whatever goes wrong into the user's words.
const ABOUT_THE_UPLOAD = [400, 413, 415];
const PROXY_FAULTS = {
  413: "The upload is too large for the proxy in front of raybody. Use smaller files.",
  502: "The raybody server is not answering. It may be restarting.",
  503: "The raybody server is not available just now.",
  504: "The raybody server took too long to answer.",
};

export class Fault extends Error {
  constructor(message, { status, option } = {}) {
    super(message);
    this.option = option;
    this.needsKey = option === "key";
    this.isAboutTheUpload = ABOUT_THE_UPLOAD.includes(status);
  }
}

/** The row, and unless nobody was found, its files by format and its table. */
export function reconstruct(photos, options, key, signal) {
  return post("v1/reconstruct?format=all&frame=upright", photos, options, key, signal);
}

/** The row, and unless nobody was found, its files by name and its notes. */
export function track(video, options, key, signal) {
  return post("v1/track?format=all", [video], options, key, signal);
}

async function post(route, files, options, key, signal) {
  if (/[^!-~]/.test(key)) throw keyFault(key); // which no header could carry
  const body = new FormData();
  for (const file of files) body.append("file", file);
  for (const [name, value] of Object.entries(options)) body.append(name, value);
  // Not `Authorization`, which a proxy's own sign-in may need.
  const request = { method: "POST", body, headers: { "X-API-Key": key }, signal };
  try {
    return await read(await fetch(route, request), key);
  } catch (error) {
    throw error instanceof TypeError ? await connectionFault(files) : error;
  }
}

async function read(response, key) {
  const { ok, status } = response;
  if (ok && response.headers.get("Content-Type")?.startsWith("multipart/form-data")) {
    const files = Object.fromEntries(await response.formData());
    const parsed = async (file) => file && JSON.parse(await file.text());
    return { row: await parsed(files.json), table: await parsed(files.table), notes: await parsed(files.notes), files };
  }
  const answer = await response.json().catch(() => null);
  if (answer?.status === "no_person") return { row: answer };
  if (answer?.status !== "error") {
    const unknown = `Something in front of raybody answered instead (HTTP ${status}). Reload the page.`;
    throw new Fault(PROXY_FAULTS[status] ?? unknown, { status });
  }
  throw status === 401 ? keyFault(key) : new Fault(answer.error, { status, option: answer.option });
}

function keyFault(key) {
  const message = key ? "That API key is wrong. Check it and try again." : "Enter this server's API key.";
  return new Fault(message, { option: "key" });
}

// A browser reports a file that it cannot read as it does a lost connection.
async function connectionFault(files) {
  for (const file of files) {
    try {
      await file.slice(0, 1).arrayBuffer();
    } catch {
      return new Fault(`${file.name} is a folder, or has moved or changed. Remove it.`, { status: 400 });
    }
  }
  return new Fault("Cannot reach the server. Check your connection, and that raybody is still running.");
}
