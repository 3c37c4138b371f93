// SVG markup for vectors and matrices. Only numbers and constants go into it, never a visitor's text.

export const CELL_COUNT = 16; // the side of the corner that is drawn of a matrix
const SHADE_COUNT = 8; // for each sign

export function getMaxMagnitude(values) {
  return Math.max(1e-9, ...values.flat(2).map(Math.abs));
}

export function computeOuterProduct(column, row) {
  return column.slice(0, CELL_COUNT).map((a) => row.slice(0, CELL_COUNT).map((b) => a * b));
}

export function multiplyEntries(first, second) {
  return first.map((value, index) => value * second[index]);
}

export function sumVectors(vectors) {
  return vectors.reduce((sum, vector) => sum.map((value, index) => value + vector[index]));
}

/** One bar for each value, from y = 0 up to y = −1 for `scale`. */
function drawBars(values, scale) {
  const bars = values.map((value, index) => `M${index + 0.12} 0v${(-value / scale).toFixed(3)}h.76V0z`);
  return `<path class="bars" d="${bars.join("")}"/>`;
}

export function drawStrip(values, scale = getMaxMagnitude(values)) {
  return `<svg class="strip" viewBox="0 -1 ${values.length} 2" preserveAspectRatio="none" aria-hidden="true">
    <path class="baseline" d="M0 0H${values.length}"/>${drawBars(values, scale)}</svg>`;
}

/** One path for each shade, because an element for each cell would make thousands. */
function drawCells(matrix) {
  const scale = getMaxMagnitude(matrix);
  const pathsByShade = new Map();
  for (const [y, row] of matrix.entries()) {
    for (const [x, value] of row.entries()) {
      const shade = (Math.sign(value) * Math.round(SHADE_COUNT * Math.abs(value / scale) ** 0.6)) / SHADE_COUNT;
      pathsByShade.set(shade, `${pathsByShade.get(shade) ?? ""}M${x} ${y}h1v1h-1z`);
    }
  }
  const drawPath = ([shade, path]) =>
    `<path d="${path}" opacity="${Math.abs(shade)}" class="${shade < 0 ? "negative" : ""}"/>`;
  return [...pathsByShade].map(drawPath).join("");
}

/** `edges` are the column and the row whose outer product `matrix` is, each as [values, symbols]. */
export function drawMatrix(matrix, symbols, edges = []) {
  const edgeStyles = [
    ["question-color", "matrix(0 1 -1.8 0 -2.3 0)"],
    ["photo-color", "matrix(1 0 0 1.8 0 -2.3)"],
  ];
  const edgeMarkup = edges.map(([values, edgeSymbols], index) => {
    const [className, transform] = edgeStyles[index];
    const shownValues = values.slice(0, CELL_COUNT);
    return `<g class="${className}" data-symbol="${edgeSymbols}"><g transform="${transform}">
      ${drawBars(shownValues, getMaxMagnitude(shownValues))}</g></g>`;
  });
  return `<svg class="matrix" viewBox="-4.3 -4.3 20.5 20.5">${edgeMarkup.join("")}
    <g class="core-color" data-symbol="${symbols}"><g class="cells">${drawCells(matrix)}</g>
    <rect class="outline" width="${CELL_COUNT}" height="${CELL_COUNT}"/></g></svg>`;
}

export function drawTile(markup, caption, operator = "") {
  return `<div class="tile">${operator && `<span class="operator">${operator}</span>`}
    <div>${markup}<small>${caption}</small></div></div>`;
}
