// Draws the current question's values on their way through the chosen fusion.

import { createElement } from "../dom.js";
import {
  computeOuterProduct,
  drawMatrix,
  drawStrip,
  drawTile,
  getMaxMagnitude,
  multiplyEntries,
  sumVectors,
} from "./svg.js";

export function formatSigned(value) {
  const magnitude = Math.abs(value).toFixed(2);
  return (value < 0 && Number(magnitude) ? "−" : "+") + magnitude;
}

/** Returns the vectors by the name of their strip. In MCB, q~ and v~ are q and v with random signs. */
export function selectVectors(fusion, { vectors }) {
  return fusion === "mcb" ? { ...vectors, qTilde: vectors.qSigned, vTilde: vectors.vSigned } : vectors;
}

function computeZ({ qSide, vSide, isEnabled }) {
  return multiplyEntries(qSide, vSide).map((value) => value * isEnabled);
}

export function drawProducts(fusion, values) {
  const { q, v, qTilde, vTilde, sketch } = selectVectors(fusion, values);
  const edges = Object.entries(fusion === "full" ? { q, v } : { qTilde, vTilde }).map((entry) => entry.reverse());
  let products = computeOuterProduct(edges[0][0], edges[1][0]);
  if (fusion === "mlb") products = products.map((row, i) => row.map((value, j) => value * (i === j)));
  const tile = drawTile(drawMatrix(products, "outer times", edges), "the products");
  const z = { tucker: sumVectors(values.ranks.map(computeZ)), mlb: multiplyEntries(qTilde, vTilde), mcb: sketch }[
    fusion
  ];
  if (!z) return tile;
  const strip = `<div class="core-color" data-symbol="z">${drawStrip(z.slice(0, products.length))}</div>`;
  return tile + drawTile(strip, "the fused vector", "→");
}

/** Returns one row for each rank, then one for their sum. The strips of a column share their scale. */
export function createRankRows({ ranks, bars }) {
  const zs = ranks.map(computeZ);
  const z = sumVectors(zs);
  const columns = [ranks.map(({ qSide }) => qSide), ranks.map(({ vSide }) => vSide), [...zs, z]];
  const [qScale, vScale, zScale] = columns.map(getMaxMagnitude);
  const drawCell = (color, symbols, values, scale) =>
    `<span class="${color}-color cell" data-symbol="${symbols}">${drawStrip(values, scale)}</span>`;
  const createRow = (label, caption, cells, bar, className) => {
    const innerHTML = `${cells}<b class="${bar < 0 ? "versus" : "answer"}-color" data-symbol="Wo">${formatSigned(bar)}</b>`;
    const row = createElement("div", { className: `rank-row ${className}`, innerHTML });
    row.prepend(createElement("span", {}, createElement("b", {}, label), " ", createElement("small", {}, caption)));
    return row;
  };
  const rows = ranks.map(({ label, caption, qSide, vSide, isEnabled, bar }, rank) => {
    const cells = `${drawCell("question", "M", qSide, qScale)}<span data-symbol="times">∗</span>
      ${drawCell("photo", "N", vSide, vScale)}<span>=</span>${drawCell("core", "zr", zs[rank], zScale)}`;
    return createRow(label, isEnabled ? caption : "off", cells, bar, isEnabled ? "" : "disabled");
  });
  return [...rows, createRow("Sum", "the fused vector", drawCell("core", "z", z, zScale), bars.learned, "rank-sum")];
}

/** The worked example for the entry of z that slice `sliceIndex` makes. */
export function describeArithmetic({ ranks }, sliceIndex) {
  const terms = ranks.map((rank) => computeZ(rank)[sliceIndex]);
  const largest = ranks[terms.map(Math.abs).indexOf(Math.max(...terms.map(Math.abs)))];
  if (!largest.isEnabled) return "These ranks are all off, so the fused vector is zero.";
  const [a, b] = [largest.qSide[sliceIndex], largest.vSide[sliceIndex]];
  const total = terms.reduce((sum, term) => sum + term);
  const [first, second, product, others, sum] = [a, b, a * b, total - a * b, total].map(formatSigned);
  return `The shaded entry comes from slice ${sliceIndex}. ${largest.label} gives ${first} × ${second} = ${product},
    the others give ${others}, and the sum is ${sum}.`;
}
