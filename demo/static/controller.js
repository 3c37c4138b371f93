// The page's actions. Each one calls the API as needed and updates the store.

import { TransientError, UserFacingError } from "./errors.js";
import { prepareUpload } from "./image-file.js";
import { INITIAL_VIEW } from "./state.js";

const EXAMPLE_KEY_PREFIX = "example:";

export class Controller {
  #store;
  #api;
  #settings;
  #latestRequestId = 0; // responses to earlier requests are discarded

  constructor(store, api, settings) {
    this.#store = store;
    this.#api = api;
    this.#settings = settings;
  }

  /** `link` is the result of `parseShareLink`. */
  async openLink({ example, view, problem }) {
    if (example) await this.selectExample(example, view);
    if (problem && !this.#store.state.error) this.showError(new UserFacingError(problem));
  }

  selectExample(example, view = {}) {
    const question = view.question || this.#getPinnedQuestion() || example.questions[0];
    return this.updateView({ ...INITIAL_VIEW, ...view, image: { example }, question }, "input");
  }

  /** Starts to encode the image at once, while the visitor types a question. */
  selectFile(file) {
    const image = { blobPromise: prepareUpload(file, this.#settings) };
    return this.updateView({ ...INITIAL_VIEW, image, question: this.#getPinnedQuestion() }, "input");
  }

  removeImage() {
    this.#latestRequestId++;
    const cleared = { renderedView: INITIAL_VIEW, result: null, error: null, history: [], isRequestPending: false };
    this.#store.update({ ...INITIAL_VIEW, ...cleared });
  }

  async askQuestion(question, cropBox = this.#store.state.cropBox) {
    const changes = { question, cropBox, partIndex: 0, comparisonAnswer: null, evidenceRow: null };
    if (this.#store.state.image) await this.updateView(changes, "input");
    else this.showError(new UserFacingError("Add a photo first: upload one, paste one, or pick an example."));
  }

  /** Applies `changes` and renders the view. On failure, restores the last rendered view and reports in `scope`. */
  async updateView(changes, scope = "chart") {
    this.#store.update(changes);
    const view = Object.fromEntries(Object.keys(INITIAL_VIEW).map((key) => [key, this.#store.state[key]]));
    if (!view.image) return;
    const requestId = ++this.#latestRequestId;
    this.#store.update({ isRequestPending: true, error: null });
    try {
      await this.#getImageKey(view.image);
      if (requestId !== this.#latestRequestId) return;
      const response = await this.callWithView("render_results", view);
      view.image.preview ??= response.preview;
      if (requestId === this.#latestRequestId) this.#commitResponse(view, response);
    } catch (error) {
      if (requestId !== this.#latestRequestId) return;
      const { image, renderedView } = this.#store.state;
      this.#store.update({ ...renderedView, isRequestPending: false });
      this.showError(error, image === renderedView.image ? scope : "input", () => this.updateView(view, scope));
    }
  }

  async loadAnswerVocabulary() {
    if (this.#store.state.answerVocabulary.length) return;
    this.#store.update({ answerVocabulary: (await this.#api.callEndpoint("list_answers", {})).answers });
  }

  async loadSavedStylesheet() {
    return (await this.#api.callEndpoint("get_saved_stylesheet", {})).stylesheet;
  }

  /** Runs `action`, and reports a failure in `scope`. */
  async runAction(scope, action) {
    if (this.#store.state.error?.scope === scope) this.#store.update({ error: null });
    try {
      await action();
    } catch (error) {
      this.showError(error, scope, () => this.runAction(scope, action));
    }
  }

  showError(error, scope = "input", retry = null) {
    if (!(error instanceof UserFacingError)) console.error(error);
    const text = error instanceof UserFacingError ? error.message : "The page had an error. Please reload it.";
    this.#store.update({ error: { text, scope, retry: error instanceof TransientError ? retry : null } });
  }

  /** Sends `view` to an endpoint. If the image has expired on the server, it is uploaded again. */
  async callWithView(endpoint, view = this.#store.state.renderedView) {
    const { showsScores, answerPair, openPanels } = this.#store.state;
    const payload = {
      crop_box: view.cropBox,
      question: view.question,
      part_index: view.partIndex,
      enabled_ranks: view.enabledRanks,
      comparison_answer: view.comparisonAnswer,
      evidence_row: view.evidenceRow,
      shows_scores: showsScores,
      answer_pair: answerPair,
      open_panels: openPanels,
      needs_preview: !view.image.preview,
    };
    for (let attempt = 0; attempt < 2; attempt++) {
      const keyPromise = this.#getImageKey(view.image);
      const response = await this.#api.callEndpoint(endpoint, { ...payload, image_key: await keyPromise });
      if (!response.expired) return response;
      if (view.image.keyPromise === keyPromise) view.image.keyPromise = null;
    }
    throw new UserFacingError("The server no longer has this photo. Reload the page and add it again.");
  }

  /** A refused question replaces the result, so that an earlier answer cannot be read as its answer. */
  #commitResponse(view, { result = null, refusal }) {
    const { state } = this.#store;
    const renderedView = result ? view : { ...view, question: null };
    let history = view.image === state.renderedView.image ? state.history : [];
    if (result && !view.enabledRanks) history = addToHistory(history, view, result.answer);
    this.#store.update({ ...renderedView, renderedView, result, history, isRequestPending: false });
    if (refusal) this.showError(new UserFacingError(refusal));
  }

  /** While a result is pinned, a new photo gets the current question, so that only one input changes. */
  #getPinnedQuestion() {
    return this.#store.state.isPinned ? this.#store.state.question : null;
  }

  /** A rejected promise is not kept, so the next call uploads again. */
  #getImageKey(image) {
    if (image.example) return EXAMPLE_KEY_PREFIX + image.example.name;
    image.keyPromise ??= image.blobPromise
      .then((blob) => this.#api.encodeImage(blob))
      .catch((error) => {
        image.keyPromise = null;
        throw error;
      });
    return image.keyPromise;
  }
}

function addToHistory(history, { question, cropBox }, answer) {
  const isCurrent = (entry) => entry.question === question && entry.cropBox === cropBox;
  const entries = history.some(isCurrent) ? history : [{ question, cropBox, answer }, ...history];
  return entries.map((entry) => ({ ...entry, isCurrent: isCurrent(entry) }));
}
