// The state of "Learn the paper", and its controls. learn.html has the text, and demo/learn.py the live values.

import { delegateClick } from "../dom.js";
import { Store } from "../state.js";
import { createRankRows, describeArithmetic, drawProducts, formatSigned, selectVectors } from "./flow.js";
import {
  countElements,
  countParameters,
  formatCount,
  formatInteger,
  getCoreSizeRange,
  listLearnedShapes,
  PAPER_SIZES,
} from "./parameters.js";
import { drawStrip } from "./svg.js";
import { drawSlices, drawTensors } from "./weights.js";

const [MIN_EXPONENT, MAX_EXPONENT] = [5, 10]; // of the logarithmic axis of parameter counts

export function mountFigure(root, pageStore, controller) {
  const store = new Store({ ...PAPER_SIZES, fusion: "mutan", sliceIndex: 7, symbol: null, values: null });
  const selectAll = (selector) => root.querySelectorAll(selector);
  const getFigure = (name) => root.querySelector(`[data-figure=${name}]`);
  const setTexts = (texts) => {
    for (const [name, text] of Object.entries(texts)) {
      for (const element of selectAll(`[data-text=${name}]`)) element.textContent = text;
    }
  };
  let selectedElement;
  const clearSymbol = () => {
    store.update({ symbol: null });
    selectedElement.focus({ preventScroll: true });
  };

  delegateClick(root, "[data-fusion]", ({ dataset }) => store.update({ fusion: dataset.fusion, symbol: null }));
  delegateClick(root, "[data-action=reset-sizes]", () => store.update(PAPER_SIZES));
  delegateClick(root, "[data-sample-question]", ({ textContent }) => controller.askQuestion(textContent));
  delegateClick(root, "[data-action=clear-symbol]", clearSymbol);
  delegateClick(root, "[data-symbol]", (element) => {
    const [symbol] = element.dataset.symbol.split(" ");
    selectedElement = element;
    store.update({ symbol: symbol === store.state.symbol ? null : symbol });
  });
  root.addEventListener("keydown", ({ key }) => key === "Escape" && store.state.symbol && clearSymbol());
  root.addEventListener("input", ({ target: { dataset, valueAsNumber } }) => {
    const { fusion, coreSizes } = store.state;
    if (dataset.slider === "coreSize") store.update({ coreSizes: { ...coreSizes, [fusion]: valueAsNumber } });
    else store.update({ [dataset.slider]: valueAsNumber });
  });
  pageStore.subscribe(["result"], ({ result, renderedView }) => {
    if (result?.learn) root.querySelector(".source img").src = renderedView.image.preview.url;
    store.update({ values: result?.learn ?? null });
  });

  store.subscribe(["fusion"], ({ fusion }) => {
    for (const button of selectAll("[data-fusion]")) button.ariaPressed = button.dataset.fusion === fusion;
    for (const element of selectAll("[data-fusions]")) element.hidden = !element.dataset.fusions.includes(fusion);
    for (const row of selectAll("[data-cost], [data-result]")) {
      row.classList.toggle("current", (row.dataset.cost ?? row.dataset.result) === fusion);
    }
    Object.assign(root.querySelector("[data-slider=coreSize]"), getCoreSizeRange(fusion));
  });
  store.subscribe(["fusion", "coreSizes", "rankCount", "sliceIndex"], (state) => {
    const { fusion, coreSizes, rankCount, sliceIndex } = state;
    for (const [name, value] of Object.entries({ coreSize: coreSizes[fusion], rankCount, sliceIndex })) {
      for (const slider of selectAll(`[data-slider=${name}]`)) slider.value = value;
      setTexts({ [name]: formatInteger(value) });
    }
    setTexts({ parameterCount: formatInteger(countParameters(fusion, state)) });
    setTexts({ denseCoreCount: formatCount(coreSizes.mutan ** 3) });
    root.style.setProperty("--slice-index", sliceIndex);
    getFigure("tensors").innerHTML = drawTensors(state);
    renderCosts(root, state);
  });
  store.subscribe(["fusion", "rankCount", "sliceIndex", "values"], (state) => {
    getFigure("slices").innerHTML = drawSlices(state);
    if (state.values) setTexts({ arithmetic: describeArithmetic(state.values, state.sliceIndex) });
  });
  store.subscribe(["fusion", "values"], ({ fusion, values }) => {
    root.classList.toggle("has-values", Boolean(values));
    if (!values) return;
    const vectors = selectVectors(fusion, values);
    for (const strip of selectAll("[data-strip]")) strip.innerHTML = drawStrip(vectors[strip.dataset.strip]);
    getFigure("products").innerHTML = drawProducts(fusion, values);
    getFigure("ranks").replaceChildren(...createRankRows(values));
    setTexts(values.texts);
    for (const [name, bar] of Object.entries(values.bars)) setTexts({ [name]: formatSigned(bar) });
  });
  // Last, because the other listeners replace the elements that it marks.
  store.subscribe(Object.keys(store.state), ({ symbol }) => {
    for (const element of selectAll("[data-symbol]")) {
      const isSelected = element.dataset.symbol.split(" ").includes(symbol);
      element.classList.toggle("selected", isSelected);
      if (element.matches("button")) element.ariaPressed = isSelected;
    }
    for (const definition of selectAll("[data-definition]"))
      definition.hidden = definition.dataset.definition !== symbol;
  });
  root.classList.add("mounted");
}

function renderCosts(root, state) {
  for (const row of root.querySelectorAll("[data-cost]")) {
    const count = countParameters(row.dataset.cost, state);
    row.querySelector("i").style.width =
      `${(100 * (Math.log10(count) - MIN_EXPONENT)) / (MAX_EXPONENT - MIN_EXPONENT)}%`;
    row.querySelector("b").textContent = formatCount(count);
  }
  const shapes = listLearnedShapes(state.fusion, state);
  for (const element of root.querySelectorAll("[data-breakdown]")) {
    const shape = shapes[element.dataset.breakdown];
    element.textContent = shape?.map(formatInteger).join(" × ") ?? "fixed";
    element.nextElementSibling.textContent = formatInteger(shape ? countElements(shape) : 0);
  }
}
