// Prepares a file for upload. A large image is downscaled here only if browsers decode it as `mutan.open_photo` does.
// Any other file is sent unchanged, and the server decodes or rejects it.

import { UserFacingError } from "./errors.js";

const MAX_UNCHANGED_BYTES = 400_000; // under two seconds at 2 Mbit/s
const TARGET_SHORT_SIDE = 720;

// Metadata that browsers and Pillow interpret differently.
const AMBIGUOUS_METADATA = [
  /tiff:Orientation(="|>)[2-8]/, // an XMP orientation
  /\x01\x12\0[^\x03]\0\0\0\x01|\x12\x01[^\x03]\0\x01\0\0\0/, // an EXIF orientation whose type is not SHORT
  /cicp/, // an ICC profile with an HDR transfer function
];
const PNG_ORIENTATION = /\x01\x12\0\x03\0\0\0\x01\0[^\x01]|\x12\x01\x03\0\x01\0\0\0[^\x01]|Raw profile type/;
const PNG_PLAIN_CHUNKS = "IHDR PLTE IDAT IEND tRNS iCCP sRGB sBIT bKGD pHYs tIME tEXt iTXt eXIf iDOT".split(" ");

export async function prepareUpload(file, { maxBytes, maxPixels }) {
  if (file.size > maxBytes) throw new UserFacingError(`This file is too large. The limit is ${maxBytes / 1e6} MB.`);
  // A File is read from disk on each use, which fails once it has been moved. The copy stays readable.
  const buffer = await file.arrayBuffer().catch(() => {
    throw new UserFacingError("This file cannot be read. It may have been moved or deleted. Choose it again.");
  });
  const original = new Blob([buffer]);
  const size = original.size > MAX_UNCHANGED_BYTES && getSizeIfDownscalable(buffer);
  if (!size) return original;
  if (size.width * size.height > maxPixels) {
    throw new UserFacingError(`This photo is too large. The limit is ${maxPixels / 1e6} megapixels.`);
  }
  return (await downscaleImage(original, size).catch(() => null)) ?? original;
}

async function downscaleImage(blob, header) {
  const [image, { naturalWidth, naturalHeight }] = await Promise.all([decodeImage(blob, header), loadImage(blob)]);
  // Browsers differ on whether ImageDecoder scales before or after the EXIF rotation, so its aspect ratio is not used.
  return encodeDownscaledJpeg(image, naturalWidth, naturalHeight).finally(() => image.close());
}

/** Resolves to an image element whose size is known. Its pixels are not decoded. */
function loadImage(blob) {
  const src = URL.createObjectURL(blob);
  return new Promise((resolve, onerror) => {
    Object.assign(new Image(), { src, onerror, onload: ({ target }) => resolve(target) });
  }).finally(() => URL.revokeObjectURL(src));
}

/** ImageDecoder, which Safari and plain HTTP lack, decodes a JPEG faster at a multiple of one eighth of its size. */
async function decodeImage(blob, { width, height, isJpeg }) {
  const scale = Math.ceil((8 * TARGET_SHORT_SIDE) / Math.min(width, height)) / 8;
  if (!isJpeg || scale >= 1 || !window.ImageDecoder) return createImageBitmap(blob);
  const [desiredWidth, desiredHeight] = [width, height].map((side) => Math.ceil(side * scale));
  const decoder = new ImageDecoder({ data: await blob.arrayBuffer(), type: "image/jpeg", desiredWidth, desiredHeight });
  try {
    return (await decoder.decode()).image;
  } finally {
    decoder.close();
  }
}

/** Resolves to a JPEG without metadata, on a white background, or to null if the canvas would be too large. */
export function encodeDownscaledJpeg(source, width, height) {
  const scale = Math.min(1, TARGET_SHORT_SIDE / Math.min(width, height));
  const canvas = document.createElement("canvas");
  canvas.width = Math.round(width * scale);
  canvas.height = Math.round(height * scale);
  const context = canvas.getContext("2d");
  context.fillStyle = "white";
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.imageSmoothingQuality = "high";
  context.drawImage(source, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.9));
}

function getSizeIfDownscalable(buffer) {
  const view = new DataView(buffer);
  try {
    const header = parsePlainJpeg(view) ?? parsePlainPng(view);
    return header && !AMBIGUOUS_METADATA.some((pattern) => pattern.test(header.metadata)) ? header : null;
  } catch (error) {
    if (error instanceof RangeError) return null; // truncated
    throw error;
  }
}

/** Returns { width, height, metadata, isJpeg } for a complete JPEG with three channels, else null. */
function parsePlainJpeg(view) {
  if (view.getUint16(0) !== 0xffd8) return null;
  let size = null;
  let offset = 2;
  for (let marker = view.getUint16(offset); marker !== 0xffda; marker = view.getUint16(offset)) {
    const isFrameHeader = marker >= 0xffc0 && marker <= 0xffc2;
    if (isFrameHeader && view.getUint8(offset + 9) === 3) {
      size = { height: view.getUint16(offset + 5), width: view.getUint16(offset + 7) };
    }
    offset += 2 + view.getUint16(offset + 2);
  }
  const metadata = readText(view, 0, offset);
  while (view.getUint16(offset) !== 0xffd9) offset++; // the end-of-image marker
  return size && { ...size, metadata, isJpeg: true };
}

/** Returns { width, height, metadata } for a complete, upright, still PNG in 8-bit color, else null. */
function parsePlainPng(view) {
  if (readText(view, 1, 3) !== "PNG" || view.getUint8(24) !== 8 || !(view.getUint8(25) & 2)) return null;
  const chunkTypes = [];
  let metadata = "";
  for (let offset = 8; chunkTypes.at(-1) !== "IEND"; offset += 12 + view.getUint32(offset)) {
    chunkTypes.push(readText(view, offset + 4, 4));
    if (chunkTypes.at(-1) !== "IDAT") metadata += readText(view, offset + 8, view.getUint32(offset));
  }
  const overriddenChunks = chunkTypes.includes("sRGB") ? ["gAMA", "cHRM"] : [];
  const isPlain = chunkTypes.every((type) => PNG_PLAIN_CHUNKS.includes(type) || overriddenChunks.includes(type));
  if (!isPlain || PNG_ORIENTATION.test(metadata)) return null;
  return { width: view.getUint32(16), height: view.getUint32(20), metadata };
}

function readText(view, offset, length) {
  return new TextDecoder("latin1").decode(new Uint8Array(view.buffer, offset, length));
}
