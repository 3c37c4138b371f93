// The result as a PNG, and as a self-contained HTML file. Both hold the server's preview, which has no metadata.

import { fitAxis } from "./bar-axis.js";
import { cloneStatic, createElement } from "./dom.js";
import { runSavedPage } from "./saved-page.js";
import { clonePhoto, cloneResult, removeControls } from "./snapshot.js";

const PICTURE_WIDTH = 1280;
const PICTURE_SCALE = 1.5;

/** Rasterizes the result with the browser's fonts, so any script that the page can display is drawn. */
export async function createPicture(root, stylesheet) {
  const page = createDocument(cloneResult(root), stylesheet);
  const style = `position: fixed; left: -${2 * PICTURE_WIDTH}px; width: ${PICTURE_WIDTH}px; max-width: none; border: 0`;
  const iframe = createElement("iframe", { srcdoc: serializeDocument(page), style });
  try {
    await new Promise((resolve) => document.body.append(Object.assign(iframe, { onload: resolve })));
    const html = iframe.contentDocument.documentElement;
    const [width, height] = [PICTURE_WIDTH, html.offsetHeight - 1]; // a fractional height is rounded up
    const content = `<foreignObject width="100%" height="100%">${new XMLSerializer().serializeToString(html)}</foreignObject>`;
    const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}">${content}</svg>`;
    // XML has no representation for these control characters, which a pasted question may contain.
    const xml = svg.replace(/[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]/g, " ");
    const image = createElement("img", { src: `data:image/svg+xml,${encodeURIComponent(xml)}` });
    await image.decode();
    const canvas = createElement("canvas", { width: width * PICTURE_SCALE, height: height * PICTURE_SCALE });
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    return await new Promise((resolve) => canvas.toBlob(resolve));
  } finally {
    iframe.remove();
  }
}

/** `fragments` are rendered with all ranks on. `data` is the input of `runSavedPage`. */
export function createSavedPage(root, stylesheet, { fragments, data }) {
  const parseCard = (name) => {
    const card = cloneStatic(root.querySelector(`[data-fragment=${name}]`));
    card.innerHTML = fragments[name];
    return removeControls(card);
  };
  const page = createDocument(
    { photo: clonePhoto(root), answer: parseCard("answer"), chart: parseCard("bars") },
    stylesheet,
  );
  const json = JSON.stringify(data).replaceAll("<", "\\u003c");
  page.body.append(createElement("script", {}, `(${runSavedPage})(${json}, ${fitAxis});`));
  return new Blob([serializeDocument(page)], { type: "text/html" });
}

function createDocument({ photo, answer, chart }, stylesheet) {
  const page = document.implementation.createHTMLDocument("MUTAN: ask a photo");
  page.documentElement.lang = "en";
  page.head.insertAdjacentHTML(
    "afterbegin",
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width">',
  );
  page.head.append(createElement("style", {}, stylesheet));
  const heading = createElement("h1", {}, "Ask a photo ", createElement("span", {}, "MUTAN"));
  page.body.append(createElement("main", { className: "mutan" }, heading, photo, answer, chart));
  return page;
}

function serializeDocument(page) {
  return `<!doctype html>${page.documentElement.outerHTML}`;
}
