// Parameter counts of the five fusions at the paper's input and output sizes, without biases.

export const [Q_DIM, V_DIM, ANSWER_COUNT] = [2400, 2048, 2000];
export const PAPER_SIZES = { coreSizes: { full: 0, tucker: 160, mutan: 360, mlb: 1200, mcb: 16000 }, rankCount: 10 };

export function getCoreSizeRange(fusion) {
  return fusion === "mcb" ? { min: 1000, max: 32000, step: 1000 } : { min: 20, max: 2000, step: 20 };
}

/** Returns the dimensions of each part's learned weights. A fixed part has no entry. */
export function listLearnedShapes(fusion, { coreSizes, rankCount }) {
  const t = coreSizes[fusion];
  const factors = { Wq: [Q_DIM, t], Wv: [V_DIM, t], Wo: [t, ANSWER_COUNT] };
  return {
    full: { T: [Q_DIM, V_DIM, ANSWER_COUNT] },
    tucker: { ...factors, Tc: [t, t, t] },
    mutan: { ...factors, Tc: [rankCount, 2, t, t] },
    mlb: factors,
    mcb: { Wo: factors.Wo },
  }[fusion];
}

export function countElements(shape) {
  return shape.reduce((product, size) => product * size);
}

export function countParameters(fusion, sizes) {
  return Object.values(listLearnedShapes(fusion, sizes)).reduce((sum, shape) => sum + countElements(shape), 0);
}

export const formatInteger = new Intl.NumberFormat("en").format;
export const formatCount = new Intl.NumberFormat("en", {
  notation: "compact",
  compactDisplay: "long",
  maximumSignificantDigits: 3,
}).format;
