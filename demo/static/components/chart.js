// The controls of the main chart: rank switches, evidence selection, and the choice between difference and scores.

import { fitAxis } from "../bar-axis.js";
import { delegateClick } from "../dom.js";

const TRANSITION = { duration: 220, easing: "ease-out" };
const ANIMATED_PROPERTIES = { "--prior": "0", "--evidence": "0", "--zero": "0%", "--unit": "0%" };
for (const [name, initialValue] of Object.entries(ANIMATED_PROPERTIES)) {
  CSS.registerProperty({ name, initialValue, syntax: "<number> | <percentage>", inherits: true });
}

export function mountChart({ root, store, controller, settings }) {
  const card = root.querySelector("[data-fragment=bars]");
  const allRanks = [...Array(settings.rankCount).keys()];
  const isEnabled = (rank) => store.state.enabledRanks?.includes(rank) ?? true;
  const enableRanks = (predicate, scope) => {
    const ranks = allRanks.filter(predicate);
    const { evidenceRow } = store.state;
    const keepsEvidence = evidenceRow === "total" || ranks.includes(evidenceRow);
    const enabledRanks = ranks.length === allRanks.length ? null : ranks;
    controller.updateView({ enabledRanks, evidenceRow: keepsEvidence ? evidenceRow : null }, scope);
  };

  card.addEventListener("change", ({ target }) => {
    enableRanks((rank) => (rank === Number(target.dataset.rankSwitch) ? target.checked : isEnabled(rank)));
  });
  delegateClick(root, "[data-only-rank]", ({ dataset }) => enableRanks((rank) => rank === Number(dataset.onlyRank)));
  delegateClick(root, "[data-action=enable-all-ranks]", () => enableRanks(() => true, "answer"));
  delegateClick(root, "[data-action=disable-all-ranks]", () => enableRanks(() => false));
  store.subscribe(["enabledRanks"], () => {
    for (const input of card.querySelectorAll("input")) input.checked = isEnabled(Number(input.dataset.rankSwitch));
  });

  delegateClick(card, "[data-shows-scores]", ({ dataset }) => {
    controller.updateView({ showsScores: dataset.showsScores === "true" });
  });
  delegateClick(card, "[data-evidence-row]", async ({ dataset }) => {
    const row = dataset.evidenceRow === "total" ? "total" : Number(dataset.evidenceRow);
    await controller.updateView({ evidenceRow: row === store.state.evidenceRow ? null : row });
    card.querySelector("[data-evidence-row][aria-pressed=true]")?.scrollIntoView({ block: "nearest" });
  });
  delegateClick(root, "[data-action=hide-evidence]", () => controller.updateView({ evidenceRow: null }));

  let previousElements = [];
  store.subscribe(["result", "isPinned"], () => {
    fitAxis([...root.querySelectorAll(".chart-card .chart")]); // the pinned chart shares the axis
    fitAxis([...root.querySelectorAll("details .chart")]);
    const elements = [...card.querySelectorAll(".chart, .bar")];
    if (elements.length === previousElements.length && !matchMedia("(prefers-reduced-motion)").matches) {
      for (const [index, element] of elements.entries()) animateFrom(element, previousElements[index]);
    }
    previousElements = elements;
  });
}

/** Each result replaces the chart's elements, so a CSS transition has no previous value to start from. */
function animateFrom(element, { style }) {
  if (style.cssText === element.style.cssText) return;
  const keyframe = Object.fromEntries([...style].map((name) => [name, style.getPropertyValue(name)]));
  element.animate([{ ...keyframe, offset: 0 }], TRANSITION);
}
