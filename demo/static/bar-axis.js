// The value axis of the bar charts. A bar carries its two parts as CSS properties, from which result.css lays it out.

/** Gives `charts` one axis that holds their enabled bars. It is serialized into a saved page, so it uses no other name. */
export function fitAxis(charts) {
  let [minimum, maximum] = [0, 1e-6];
  for (const bar of charts.flatMap((chart) => [...chart.querySelectorAll("li:not(.disabled) .bar")])) {
    const [prior, evidence] = ["--prior", "--evidence"].map((name) => Number(bar.style.getPropertyValue(name)));
    minimum = Math.min(minimum, prior, evidence, prior + evidence);
    maximum = Math.max(maximum, prior, evidence, prior + evidence);
  }
  const margin = (maximum - minimum) / 8; // keeps zero away from both ends
  [minimum, maximum] = [Math.min(minimum, -margin), Math.max(maximum, margin)];
  for (const chart of charts) {
    chart.style.setProperty("--zero", `${(-100 * minimum) / (maximum - minimum)}%`);
    chart.style.setProperty("--unit", `${100 / (maximum - minimum)}%`);
  }
}
