// What the live and the recorded figure both draw. board.py has the twins.

// The ids of the highest `count` shares; among equals, the lowest id first.
function likeliest(shares, count) {
  const best = [];
  for (let id = 0; id < shares.length; id++) {
    let rank = best.length;
    while (rank > 0 && shares[id] > shares[best[rank - 1]]) rank--;
    if (rank === count) continue;
    best.splice(rank, 0, id);
    if (best.length > count) best.pop();
  }
  return best;
}

function grid(weights, faintest = 0) {
  const square = (query, key, side) => {
    const [x, y, s] = [key + (1 - side) / 2, query + (1 - side) / 2, side].map((n) => fixed(n, 3));
    return `M${x} ${y}h${s}v${s}h-${s}z`;
  };
  return weights.flatMap((row, query) => Array.from(row, (weight, key) => (weight < faintest ? "" : square(query, key, Math.sqrt(weight))))).join("");
}

// `length` is in widths of a Latin letter, so that the style can shrink a label to fit.
function tokenView(id, label, part_of = "") {
  const length = sum([...label, ...part_of].map((sign) => 1 + (sign >= "\u2e80"))) + (part_of ? 2 : 0);
  return { id, label, part_of, length, spaced: label.startsWith("␣") && label !== "␣" && !part_of };
}

// The chosen lane splits by the tokens' chances, and fans out to their rows.
function fanOut(choices, lane, nLanes, spread) {
  const total = sum(choices.map(({ share }) => share));
  let [source, rowTop] = [(lane * 100) / nLanes, 0];
  return choices.map((choice) => {
    const size = choice.share / total;
    const height = (100 - spread) / choices.length + spread * size;
    const [middle, half] = [(rowTop += height) - height / 2, spread * size * 0.55];
    return { ...choice, a: source, b: middle - half, c: middle + half, d: (source += (100 / nLanes) * size), size, height };
  });
}
