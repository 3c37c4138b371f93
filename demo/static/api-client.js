// The HTTP client. Gradio's own client hides status codes and has no timeout, so it cannot name the cause of a failure.

import { TransientError, UserFacingError } from "./errors.js";

const REQUEST_TIMEOUT_MS = 30_000; // restarts whenever an upload makes progress
const TOKEN_TIMEOUT_MS = 1000;
const HUB_ORIGIN = "https://huggingface.co";

const TIMEOUT_MESSAGE = "The request timed out: the server took too long to answer. Please try again.";
const NETWORK_MESSAGE = "The server cannot be reached. Please try again.";
const STATUS_MESSAGES = {
  401: "Your login has expired. Reload the page and log in again.",
  403: "Access was denied (HTTP 403). Reload the page, and log in again if asked.",
  413: "This photo is too large for a proxy in front of the server (HTTP 413). Try a smaller file.",
  429: "There were too many requests (HTTP 429). Please try again in a moment.",
  502: "The app is not running behind its proxy (HTTP 502). Please try again in a moment.",
  503: "The server is busy or restarting (HTTP 503). Please try again in a moment.",
  504: TIMEOUT_MESSAGE,
};

export class ApiClient {
  #apiUrl;
  #queuedEncodeIndex; // null unless encoding must pass through Gradio's queue

  constructor({ baseUrl, queuedEncodeIndex }) {
    this.#apiUrl = `${baseUrl}gradio_api/`;
    this.#queuedEncodeIndex = queuedEncodeIndex;
  }

  /** Calls an endpoint that bypasses Gradio's queue. */
  async callEndpoint(name, payload) {
    return unwrapOutput(await this.#postJson(`run/${name}`, { data: [payload] }));
  }

  /** Uploads `blob` without its file name, encodes it, and returns its cache key. */
  async encodeImage(blob) {
    const form = new FormData();
    form.append("files", blob, "image");
    const [uploadResponse, headers] = await Promise.all([this.#sendRequest("upload", form), requestZeroGpuHeaders()]);
    const [path] = parseJson(uploadResponse);
    if (this.#queuedEncodeIndex === null) return (await this.callEndpoint("encode_upload", path)).image_key;
    const sessionHash = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const event = { data: [path], fn_index: this.#queuedEncodeIndex, session_hash: sessionHash };
    await this.#postJson("queue/join", event, { "x-gradio-user": "app", ...headers });
    const eventStream = await this.#sendRequest(`queue/data?session_hash=${sessionHash}`);
    const messages = [...eventStream.matchAll(/^data: (.*)$/gm)].map((match) => parseJson(match[1]));
    return unwrapOutput(messages.find(({ msg }) => msg === "process_completed")?.output).image_key;
  }

  async #postJson(path, value, headers = {}) {
    const allHeaders = { "Content-Type": "application/json", ...headers };
    return parseJson(await this.#sendRequest(path, JSON.stringify(value), allHeaders));
  }

  /** Resolves to the response text. Uses XMLHttpRequest because fetch reports no upload progress. */
  #sendRequest(path, body = null, headers = {}) {
    const request = new XMLHttpRequest();
    let timer;
    const restartTimer = () => {
      clearTimeout(timer);
      timer = setTimeout(() => request.abort(), REQUEST_TIMEOUT_MS);
    };
    return new Promise((resolve, reject) => {
      request.upload.onprogress = restartTimer;
      request.onabort = () => reject(new TransientError(TIMEOUT_MESSAGE));
      request.onerror = () => reject(new TransientError(NETWORK_MESSAGE));
      request.onload = () => (request.status === 200 ? resolve(request.responseText) : reject(toHttpError(request)));
      request.open(body === null ? "GET" : "POST", this.#apiUrl + path);
      for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
      restartTimer();
      request.send(body);
    }).finally(() => clearTimeout(timer));
  }
}

/** In a Space's iframe, the parent page supplies the visitor's token. Gradio sets the flag after its handshake. */
function requestZeroGpuHeaders() {
  if (!window.supports_zerogpu_headers) return {};
  return new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = ({ data }) => resolve(data);
    window.parent.postMessage("zerogpu-headers", HUB_ORIGIN, [port2]);
    setTimeout(() => resolve({}), TOKEN_TIMEOUT_MS);
  });
}

function toHttpError({ status, responseText }) {
  let serverMessage;
  try {
    serverMessage = status === 401 ? null : JSON.parse(responseText).error;
  } catch {
    // A proxy's error page is not JSON.
  }
  const statusMessage = STATUS_MESSAGES[status] ?? `The server had an error (HTTP ${status}). Please try again.`;
  return new TransientError(typeof serverMessage === "string" ? serverMessage : statusMessage);
}

function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    throw new TransientError("Something other than the app answered, such as a login page. Reload the page.");
  }
}

function unwrapOutput(output) {
  const value = output?.data?.[0];
  if (!value) throw new TransientError("The server had an error while reading this photo. Please try again.");
  if (value.error) throw new (value.is_transient ? TransientError : UserFacingError)(value.error);
  return value;
}
