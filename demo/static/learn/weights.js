// Draws the weights: the full tensor, its Tucker decomposition, and one slice of the core.

import { ANSWER_COUNT, formatInteger, Q_DIM, V_DIM } from "./parameters.js";
import { CELL_COUNT, computeOuterProduct, drawMatrix, drawTile, sumVectors } from "./svg.js";

const FACTOR_LENGTH = 96;
const GAP = 10;
const ILLUSTRATED_SLICE_COUNT = 6;

export function drawTensors({ fusion, coreSizes, sliceIndex }) {
  const isFull = fusion === "full";
  const tensor = `<svg class="full-tensor" viewBox="0 0 250 250">
    ${drawBlock(30, 70, 150, 55, "T", isFull ? drawSlice(30, 70, 150, 55, sliceIndex, "answerSlice") : "")}
    ${drawName(105, 155, "T")}
    <g class="question-color" data-symbol="q mode1"><path class="axis" d="M30 70v150"/>
      <text transform="translate(20 145) rotate(-90)">question: ${formatInteger(Q_DIM)}</text></g>
    <g class="photo-color" data-symbol="v mode2"><path class="axis" d="M30 220h150"/>
      <text x="105" y="241">photo: ${formatInteger(V_DIM)}</text></g>
    <g class="answer-color" data-symbol="y mode3"><path class="axis" d="M180 220l55-55"/>
      <text transform="translate(221 207) rotate(-45)">answers</text>
      <text transform="translate(233 219) rotate(-45)">${formatInteger(ANSWER_COUNT)}</text></g></svg>`;
  return isFull
    ? tensor
    : `${tensor}<span class="operator">=</span>${drawFactors(fusion, coreSizes[fusion], sliceIndex)}`;
}

/** The sides grow with `coreSize`, but are not to scale. MCB's Wq and Wv are square, and only its depth varies. */
function drawFactors(fusion, coreSize, sliceIndex) {
  const isMcb = fusion === "mcb";
  const side = isMcb ? 78 : 100 * (coreSize / Q_DIM) ** 0.3;
  const depth = isMcb ? 52 * (coreSize / 32000) ** 0.4 : 0.5 * side;
  const length = isMcb ? side : FACTOR_LENGTH;
  const [x, y] = [156 - side / 2, 122 - side / 2];
  const [factorX, factorY] = [x - GAP - length, y + side + GAP];
  const [outputX, outputY] = [x + side + GAP + depth, y + side / 2 + depth / 4];
  const drawFactor = (left, top, width, height) =>
    `<rect class="face${isMcb ? " fixed" : ""}" x="${left}" y="${top}" width="${width}" height="${height}"/>
    ${isMcb ? `<path class="dots" d="M${left} ${top}l${width} ${height}"/>` : ""}`;
  const hashedPoints = Array.from(
    { length: 40 },
    (_, i) => `M${x + side * computeHash(i, 1)} ${y + side * computeHash(i, 2)}h.2`,
  );
  const fixedPath = { mlb: `M${x} ${y}l${side + depth} ${side - depth}`, mcb: hashedPoints.join("") }[fusion];
  const contents =
    drawSlice(x, y, side, depth, sliceIndex, "slice") + (fixedPath ? `<path class="dots" d="${fixedPath}"/>` : "");
  const outputPath = `M${outputX} ${outputY}l${depth} ${-depth}h${FACTOR_LENGTH - 28}l${-depth} ${depth}z`;
  return `<svg class="factors" viewBox="0 0 390 280">
    <g class="question-color" data-symbol="Wq mode1">${drawFactor(factorX, y, length, side)}
      ${drawName(factorX + length / 2, y - 12, "W", "q")}
      <text x="${factorX + length / 2}" y="${y + side + 18}">question in</text></g>
    <g class="photo-color" data-symbol="Wv mode2">${drawFactor(x, factorY, side, length)}
      ${drawName(x + side + 24, factorY + length / 2 + 8, "W", "v")}
      <text x="${x + side + 38}" y="${factorY + length / 2 + 34}">photo in</text></g>
    ${drawBlock(x, y, side, depth, "Tc", contents, Boolean(fixedPath))}
    <g class="core-color" data-symbol="Tc">${drawName(x + side / 2 + depth, y - depth - 10, "T", "c")}</g>
    <g class="answer-color" data-symbol="Wo mode3"><path class="face" d="${outputPath}"/>
      ${drawName(outputX + depth + 34, outputY - depth - 12, "W", "o")}
      <text x="${outputX + 38}" y="${outputY + 18}">scores out</text></g></svg>`;
}

function drawBlock(x, y, side, depth, symbol, contents, isFixed = false) {
  const faces = [
    `M${x} ${y}h${side}v${side}h${-side}z`,
    `M${x} ${y}l${depth} ${-depth}h${side}l${-depth} ${depth}z`,
    `M${x + side} ${y}l${depth} ${-depth}v${side}l${-depth} ${depth}z`,
  ];
  const paths = faces.map((path, index) => `<path class="face face-${index}${isFixed ? " fixed" : ""}" d="${path}"/>`);
  return `<g class="core-color"><g data-symbol="${symbol}">${paths.join("")}</g>${contents}</g>`;
}

function drawSlice(x, y, side, depth, sliceIndex, symbol) {
  const offset = (depth * (sliceIndex + 1)) / (CELL_COUNT + 1);
  return `<g data-symbol="${symbol}"><path class="cut" d="M${x + offset} ${y - offset}h${side}v${side}"/></g>`;
}

function drawName(x, y, letter, subscript = "") {
  return `<text class="name" x="${x}" y="${y}">${letter}<tspan dy="5">${subscript}</tspan></text>`;
}

export function drawSlices({ fusion, rankCount, sliceIndex, values }) {
  if (fusion === "mutan" && values) return drawRankOneTerms(values.ranks, rankCount, sliceIndex);
  if (fusion === "mutan") return "";
  const computeBucket = (i, j) =>
    Math.floor(CELL_COUNT * computeHash(i, 1)) + Math.floor(CELL_COUNT * computeHash(j, 2));
  const computeCell = (i, j, k) => {
    if (fusion === "mlb") return Number(i === k && j === k);
    if (fusion === "mcb") return Number(computeBucket(i, j) % CELL_COUNT === k);
    return computeHash(i * CELL_COUNT + j, k) - 0.5;
  };
  const indices = [...Array(CELL_COUNT).keys()];
  const tiles = indices.slice(0, ILLUSTRATED_SLICE_COUNT).map((offset) => {
    const k = (sliceIndex + offset) % CELL_COUNT;
    const matrix = indices.map((i) => indices.map((j) => computeCell(i, j, k)));
    return drawTile(drawMatrix(matrix, offset ? "Tc T" : "slice answerSlice Tc T"), `slice ${k}`);
  });
  return tiles.join("");
}

function drawRankOneTerms(ranks, rankCount, sliceIndex) {
  const factors = ranks.slice(0, rankCount).map(({ m, n }) => [m[sliceIndex], n[sliceIndex]]);
  const terms = factors.map(([m, n]) => computeOuterProduct(m, n));
  const slice = terms[0].map((_, row) => sumVectors(terms.map((term) => term[row])));
  const tiles = factors.map(([m, n], rank) => {
    const edges = [
      [m, "m M"],
      [n, "n N"],
    ];
    return drawTile(drawMatrix(terms[rank], "R outer", edges), `rank ${rank}`, rank ? "+" : "=");
  });
  if (rankCount > ranks.length) {
    const placeholder = `<span class="placeholder">not in this model</span>`;
    tiles.push(drawTile(placeholder, `${rankCount - ranks.length} more`, "+"));
  }
  return drawTile(drawMatrix(slice, "slice Tc"), `slice ${sliceIndex}`) + tiles.join("");
}

/** A repeatable pseudo-random number from 0 to 1, for the illustrations. */
function computeHash(index, seed) {
  return Math.abs(Math.sin(12.9898 * (index + 1) + 78.233 * seed) * 43758.5453) % 1;
}
