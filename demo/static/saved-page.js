// The script of a saved page. It sums the terms of the enabled ranks for every answer, as the server does.

/**
 * `terms[a]` holds the rank terms and then the bias of `answers[a]`, and `priors[a]` the same without the photo.
 * The function is serialized into the saved page, so it uses no other name of this module.
 */
export function runSavedPage({ answers, terms, priors, comparisonAnswers, enabledRanks }, fitAxis) {
  const selectAll = (selector) => [...document.querySelectorAll(selector)];
  const setText = (selector, text) => selectAll(selector).map((element) => element.replaceChildren(text));
  const formatPercent = (value) => (value < 0.005 ? "<1%" : value >= 0.995 ? ">99%" : `${Math.round(100 * value)}%`);
  const formatSigned = (value) => `${value <= -0.005 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;
  const switches = selectAll("[data-rank-switch]");
  const rows = selectAll(".chart .term, .chart .total");
  const [confidence, summary, odds] = selectAll(".confidence, .summary, .odds");
  const unmaskedTexts = new Map([confidence, summary, odds].map((element) => [element, element.textContent]));
  const allOnButton = Object.assign(document.createElement("button"), { className: "chip", textContent: "All on" });
  const isEnabled = (index) => switches[index]?.checked ?? true;
  const sumEnabled = (values) => values.reduce((sum, value, index) => (isEnabled(index) ? sum + value : sum), 0);

  function renderTopAnswers(ranking, probabilities, versus) {
    for (const [position, item] of selectAll(".top-answers li").entries()) {
      const index = ranking[position];
      item.style.setProperty("--fill", `${100 * probabilities[index]}%`);
      item.querySelector("span").textContent = answers[index];
      item.querySelector("small").textContent = formatPercent(probabilities[index]);
      item.querySelector("button")?.setAttribute("aria-pressed", index === versus);
    }
  }

  function renderBars(best, versus) {
    const [differences, priorDifferences] = [terms, priors].map((table) => {
      const values = table[best].map((value, index) => value - table[versus][index]);
      return [...values, sumEnabled(values)];
    });
    const largest = Math.max(...differences.slice(0, -1).filter((_, index) => isEnabled(index)));
    for (const [index, row] of rows.entries()) {
      const [prior, evidence] = [priorDifferences[index], differences[index] - priorDifferences[index]];
      const bar = row.querySelector(".bar");
      bar.style = `--prior: ${prior}; --evidence: ${evidence}`;
      bar.ariaLabel = `question ${formatSigned(prior)}, photo ${formatSigned(evidence)}`;
      row.querySelector(".value span").textContent = isEnabled(index) ? formatSigned(differences[index]) : "off";
      row.classList.toggle("disabled", !isEnabled(index));
      row.classList.toggle("dominant", row.matches(".term") && differences[index] === largest);
    }
    fitAxis(selectAll(".chart"));
  }

  function render() {
    const scores = terms.map(sumEnabled);
    const ranking = [...scores.keys()].sort((first, second) => scores[second] - scores[first]);
    const [best] = ranking;
    const versus = answers.indexOf(comparisonAnswers.find((text) => text !== answers[best]));
    const weights = scores.map((score) => Math.exp(score - scores[best]));
    const weightSum = weights.reduce((sum, weight) => sum + weight);
    const probabilities = weights.map((weight) => weight / weightSum);
    renderTopAnswers(ranking, probabilities, versus);
    renderBars(best, versus);
    setText(".prediction strong, [data-slot=answer]", answers[best]);
    setText("[data-slot=versus]", answers[versus]);
    setText(".chart-header h2", `Why “${answers[best]}” and not “${answers[versus]}”?`);

    // An evidence map holds only for the ranks that were on when it was computed.
    const isSavedMask = switches.every(({ checked }, rank) => checked === (enabledRanks?.includes(rank) ?? true));
    for (const map of selectAll("figure:has(.evidence-title) :is(.overlay, .map-legend)")) map.hidden = !isSavedMask;

    const disabledCount = switches.filter(({ checked }) => !checked).length;
    const ratio = (1 / weights[versus]).toLocaleString("en", { maximumSignificantDigits: 2 });
    allOnButton.hidden = !disabledCount;
    for (const [element, text] of unmaskedTexts) element.textContent = text;
    if (!disabledCount) return;
    if (confidence.textContent.includes("%"))
      confidence.textContent = `${formatPercent(1 / weightSum)}, with ranks off`;
    summary.textContent = `With ${disabledCount} of ${switches.length} ranks off, the answer is “${answers[best]}”.`;
    odds.textContent = `“${answers[best]}” is ${ratio} times as likely as “${answers[versus]}”.`;
  }

  function enableRanks(ranks) {
    for (const [rank, input] of switches.entries()) input.checked = ranks?.includes(rank) ?? true;
    render();
  }

  for (const input of switches) Object.assign(input, { disabled: false, onchange: render });
  allOnButton.onclick = () => enableRanks(null);
  confidence.after(allOnButton);
  enableRanks(enabledRanks);
}
