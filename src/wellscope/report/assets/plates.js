// Plate heatmaps of any feature, and a feature's meaning with its extreme objects.
"use strict";

const VIRIDIS = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const BLUE_TO_RED = [[33, 102, 172], [146, 197, 222], [247, 247, 247], [244, 165, 130], [178, 24, 43]];
const MARKS = { negative: "−", positive: "+" };

async function featureNamed(name) {
  const file = await load(`values${Math.floor(index.features.indexOf(name) / index.featuresInAFile)}`);
  const unpacked = (text) => text && new Float32Array(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
  return { ...file[name], raw: unpacked(file[name].raw), normalised: unpacked(file[name].normalised) };
}

function colourScale(values, signed) {
  const known = [...values].filter(Number.isFinite).sort((a, b) => a - b);
  let [low, high] = [0.01, 0.99].map((share) => known[Math.round(share * (known.length - 1))] ?? 0);
  if (signed) low = -(high = Math.max(-low, high));
  const stops = signed ? BLUE_TO_RED : VIRIDIS;
  const at = (value) => {
    const place = Math.min(3.999, Math.max(0, (4 * (value - low)) / (high - low || 1)));
    const [from, to] = stops.slice(Math.floor(place));
    return from.map((level, part) => Math.round(level + (to[part] - level) * (place % 1)));
  };
  return { low, high, at };
}

function plateFigure(name, numbers, values, scale, caption) {
  const [rows, columns] = index.format ?? [Math.ceil(numbers.length / 12), 12];
  const side = 576 / columns;
  const label = (x, y, text, more) => element("svg:text", { x, y, "font-size": Math.min(12, 0.6 * side), fill: "#5b6773", "text-anchor": "middle", "dominant-baseline": "central", "pointer-events": "none", ...more }, text);
  const box = (row, column, more) => element("svg:rect", { x: 25 + column * side, y: 41 + row * side, width: 0.92 * side, height: 0.92 * side, rx: side / 6, ...more });
  const places = numbers.map((number, at) => (index.format ? index.places[number] : [Math.floor(at / 12), at % 12]));
  const taken = new Set(places.map(String));
  const bottom = 52 + rows * side;
  const plate = element("svg:svg", { viewBox: `0 0 606 ${bottom + 34}`, "font-family": "system-ui, sans-serif", tabindex: 0, role: "application", "aria-label": `Plate ${name}. Move with the arrow keys, and open a well with Enter.` });
  plate.append(label(24, 10, name, { "font-size": 14, "font-weight": 600, fill: "#1d2730", "text-anchor": "start" }));
  for (let row = 0; index.format && row < rows; row++) {
    plate.append(label(11, 41 + (row + 0.46) * side, "A".repeat(row / 26) + String.fromCharCode(65 + (row % 26))));
    for (let column = 0; column < columns; column++) {
      if (!row) plate.append(label(25 + (column + 0.46) * side, 31, column + 1));
      if (!taken.has(`${row},${column}`)) plate.append(box(row, column, { fill: "none", stroke: "#e8ecef" }));
    }
  }
  const boxes = numbers.map((number, at) => {
    const [row, column] = places[at];
    const rgb = Number.isFinite(values[number]) ? scale.at(values[number]) : [205, 210, 216];
    const well = box(row, column, { fill: `rgb(${rgb})`, "data-well": number });
    const mark = MARKS[index.wells.role[number]];
    plate.append(well);
    if (mark) plate.append(label(25 + (column + 0.46) * side, 41 + (row + 0.46) * side, mark, { "font-size": 0.55 * side, fill: rgb[1] < 150 ? "#fff" : "#000" }));
    return well;
  });
  for (let step = 0; step < 30; step++) {
    plate.append(element("svg:rect", { x: 70 + 4 * step, y: bottom, width: 4.5, height: 10, fill: `rgb(${scale.at(scale.low + ((scale.high - scale.low) * step) / 29)})` }));
  }
  const small = (anchor) => ({ "font-size": 11, "text-anchor": anchor });
  plate.append(label(66, bottom + 5, shown(scale.low), small("end")), label(195, bottom + 5, shown(scale.high), small("start")));
  plate.append(label(600, bottom + 5, "+ positive control   − negative control   grey: no value", small("end")), label(24, bottom + 24, caption, small("start")));

  let current = 0;
  boxes[0].classList.add("current");
  plate.onclick = ({ target }) => target.dataset.well && openWells(Number(target.dataset.well));
  plate.onmouseover = ({ target }) => {
    const number = target.dataset.well;
    if (number && !target.firstChild) target.append(element("svg:title", {}, `${wellName(number)}: ${treatmentOf(number)}\n${shown(values[number])}`));
  };
  plate.onkeydown = (event) => {
    const move = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [1, -1], ArrowRight: [1, 1] }[event.key];
    if (!move && event.key !== "Enter") return;
    event.preventDefault();
    if (!move) return openWells(numbers[current]);
    const [axis, sign] = move;
    const ahead = [...places.keys()].filter((at) => places[at][1 - axis] === places[current][1 - axis] && sign * (places[at][axis] - places[current][axis]) > 0);
    boxes[current].classList.remove("current");
    current = (sign > 0 ? ahead[0] : ahead.at(-1)) ?? current;
    boxes[current].classList.add("current");
  };
  return plate;
}

async function savePlates(plates, format) {
  const whole = element("svg:svg", { width: 606 });
  let height = 0;
  for (const plate of plates) {
    const own = plate.viewBox.baseVal.height;
    whole.append(element("svg:svg", { y: height, height: own }, plate.cloneNode(true)));
    height += own;
  }
  whole.setAttribute("height", height);
  const src = `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(whole))}`;
  if (format === "svg") return download("plates.svg", src);
  const picture = element("img", { src });
  await picture.decode();
  const zoom = Math.min(3, 16000 / height);
  const canvas = element("canvas", { width: 606 * zoom, height: height * zoom });
  canvas.getContext("2d").drawImage(picture, 0, 0, canvas.width, canvas.height);
  download("plates.png", canvas.toDataURL());
}

function platesBlock({ most = 6 }) {
  const { readout, found, viability } = index.wells;
  const own = new Map([["Readout", readout], ["Number of objects", found], ["Viability", viability]].filter(([, values]) => values?.some(Number.isFinite)));
  const names = [...own.keys(), ...index.features];
  const plates = [...Map.groupBy(index.wells.well.keys(), (number) => index.wells.plate[number])];
  const pages = Array.from({ length: Math.ceil(plates.length / most) }, (_, at) => `${at * most + 1} to ${Math.min(plates.length, (at + 1) * most)} of ${plates.length}`);
  const [controls, grid] = [element("div", { class: "row" }), element("div", { class: "plates" })];
  const chosen = (key, options) => (options.includes(address.get(key)) ? address.get(key) : options[0]);
  const choose = (key, label, options) => menu(label, options, chosen(key, options), (value) => { address.set(key, value); draw(); });

  async function draw() {
    const name = chosen("feature", names);
    const feature = own.has(name) ? { raw: own.get(name) } : await featureNamed(name);
    const scaled = Boolean(address.get("scale") === "normalised" && feature.normalised);
    const values = scaled ? feature.normalised : feature.raw;
    const [title, unit] = name === "Readout" ? [index.facts.readout, index.facts.readout_unit] : [name, scaled ? `normalised: ${index.facts.normalise}` : feature.unit];
    const scale = colourScale(values, scaled && !["percent", "none"].includes(index.facts.normalise));
    const start = most * pages.indexOf(chosen("plates", pages));
    controls.children[1].hidden = !feature.normalised;
    grid.replaceChildren(...plates.slice(start, start + most).map(([plate, numbers]) => plateFigure(plate, numbers, values, scale, unit ? `${title} (${unit})` : title)));
  }

  controls.append(choose("feature", "Show", names), choose("scale", "Scale", ["raw", "normalised"]), pages.length > 1 ? choose("plates", "Plates", pages) : "");
  draw();
  const tools = ["svg", "png"].map((format) => button(format.toUpperCase(), () => savePlates(grid.children, format)));
  return panel({ title: "Plates", help: "Choose a well to see it beside a control." }, tools, controls, grid);
}

function featureBlock() {
  const name = [address.get("feature"), index.facts.readout, index.features[0]].find((each) => index.features.includes(each));
  const body = element("div");
  Promise.all([featureNamed(name), load("crops")]).then(([feature, crops]) => {
    const wells = [...feature.raw.keys()].filter((n) => Number.isFinite(feature.raw[n])).sort((a, b) => feature.raw[a] - feature.raw[b]);
    const ends = Math.min(4, wells.length >> 1);
    const items = feature.extremes.length
      ? feature.extremes.map(([at, value]) => ({ ...crops[at], caption: shown(value) }))
      : [...wells.slice(0, ends), ...wells.slice(wells.length - ends)].map((well) => ({ well, caption: shown(feature.raw[well]) }));
    const half = items.length / 2;
    body.append(
      element("p", {}, feature.meaning, feature.unit && ` Unit: ${feature.unit}. `, element("a", { href: `#plates?${new URLSearchParams({ feature: name })}` }, " See it on the plates")),
      ...[["Lowest", items.slice(0, half)], ["Highest", items.slice(half)]].flatMap(([label, own]) => [element("div", { class: "row help" }, label), pictures(own)]),
    );
  });
  return panel({ title: name }, [], body);
}
