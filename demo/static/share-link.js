// The format of a link: ?example=NAME&q=QUESTION&part=INDEX&vs=ANSWER&ranks=0,3&box=LEFT,TOP,RIGHT,BOTTOM

export function formatShareLink({ image, question, partIndex, comparisonAnswer, enabledRanks, cropBox }) {
  const query = { example: image.example.name, q: question, part: partIndex || null };
  Object.assign(query, { vs: comparisonAnswer, ranks: enabledRanks, box: cropBox });
  const parameters = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== null));
  return `${location.origin}${location.pathname}?${parameters}`;
}

/** Returns { example, view, problem }. An invalid value is ignored, and `problem` says so. */
export function parseShareLink(search, { examples, rankCount }) {
  const query = new URLSearchParams(search);
  const name = query.get("example") ?? examples[0].name;
  const example = examples.find((item) => item.name === name) ?? examples.find((item) => item.shortName === name);
  if (!example) return { problem: "This link names an example that is not here. Pick another, or add a photo." };
  const problems = [];
  const view = { question: query.get("q"), comparisonAnswer: query.get("vs") };
  view.partIndex = Math.max(0, Number.parseInt(query.get("part"), 10) || 0);

  if (query.has("ranks")) {
    const allRanks = [...Array(rankCount).keys()];
    const listed = query.get("ranks").match(/[^,\s]+/g) ?? [];
    const ranks = allRanks.filter((rank) => listed.includes(String(rank)));
    const isValid = listed.every((text) => ranks.map(String).includes(text));
    if (ranks.length < rankCount && (isValid || ranks.length)) view.enabledRanks = ranks;
    const outcome = view.enabledRanks ? "The others are as the link says." : "All ranks are on.";
    if (!isValid) problems.push(`This link names a rank that is not a number from 0 to ${rankCount - 1}. ${outcome}`);
  }
  if (query.has("box")) {
    const [left, top, right, bottom] = query.get("box").split(",").map(Number);
    const isValid = left >= 0 && left < right && right <= 1 && top >= 0 && top < bottom && bottom <= 1;
    if (isValid) view.cropBox = [left, top, right, bottom];
    else problems.push("The box in this link is not inside the photo, so the whole photo is used.");
  }
  return { example, view, problem: problems.join(" ") };
}
