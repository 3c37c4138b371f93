// The page's state. It changes only through `Store.update`.

/** What a result is rendered from. These fields are restored together when a request fails. */
export const INITIAL_VIEW = {
  image: null, // { example } or { blobPromise }; the controller caches the key and the preview on this object
  cropBox: null, // [left, top, right, bottom] as fractions of the image; null selects the whole image
  question: null,
  partIndex: 0, // of several questions, the one that the chart and the panels explain
  comparisonAnswer: null,
  enabledRanks: null, // null enables all ranks
  evidenceRow: null, // the rank, or "total", whose evidence map is displayed in place of the attention map
};

const INITIAL_STATE = {
  ...INITIAL_VIEW,
  showsScores: false, // one bar for each answer, instead of their difference
  answerPair: ["", ""],
  openPanels: [],
  answerVocabulary: [],
  isRequestPending: false,
  isPinned: false,
  renderedView: INITIAL_VIEW, // the view of `result` and of the displayed preview
  result: null, // { answer, overlay, fragments }
  error: null, // { text, scope, retry }; `scope` names the part of the page that displays it
  history: [], // { question, cropBox, answer, isCurrent }, newest first
};

export class Store {
  #subscriptions = [];

  constructor(state = INITIAL_STATE) {
    this.state = state;
  }

  /** Calls `listener(state, previousState)` now, and after each update that changes one of `keys`. */
  subscribe(keys, listener) {
    this.#subscriptions.push({ keys, listener });
    listener(this.state, this.state);
  }

  update(changes) {
    const previousState = this.state;
    this.state = { ...previousState, ...changes };
    for (const { keys, listener } of this.#subscriptions) {
      if (keys.some((key) => this.state[key] !== previousState[key])) listener(this.state, previousState);
    }
  }
}
