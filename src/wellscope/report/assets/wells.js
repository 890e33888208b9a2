// The wells behind any number, beside a control.
"use strict";

let index;
const MOST_CHIPS = 24;

function wellName(number) {
  const { plate, well } = index.wells;
  return plate[0] === plate.at(-1) ? well[number] : `${plate[number]} ${well[number]}`;
}

function treatmentOf(number) {
  const dosed = index.wells.dose?.[number] != null;
  const columns = index.facts.treatment_columns.filter((name) => name !== "unit" || dosed);
  return columns.map((name) => shown(index.wells[name]?.[number])).filter(Boolean).join(" ");
}

/** A well's number, a place in a well, a list of wells, or values of the wells' columns. */
function wellsOf(target) {
  if (typeof target === "number") return [target];
  if (typeof target.well === "number") return [target.well];
  if (target.wells) return target.wells;
  const tests = Object.entries(target).filter(([name]) => index.wells[name]);
  return [...index.wells.well.keys()].filter((n) => tests.every(([name, value]) => index.wells[name][n] === value));
}

/** The negative control with the middle readout: in the well's condition, and on its plate if there is one. */
function controlFor(number) {
  const alike = (names) => Object.fromEntries(names.map((name) => [name, index.wells[name]?.[number]]));
  for (const names of [["plate", ...index.facts.group_by], index.facts.group_by]) {
    const found = wellsOf({ ...alike(names), role: "negative", status: "ok" }).filter((other) => other !== number);
    found.sort((a, b) => (index.wells.readout?.[a] ?? 0) - (index.wells.readout?.[b] ?? 0));
    if (found.length) return found[found.length >> 1];
  }
}

function pictureOf(number, { site, time } = {}) {
  const fields = index.pictures[number].map(([site, time, path, ...kinds]) => ({ site, time, path, kinds }));
  const atTime = fields.filter((field) => field.time === time);
  return atTime.find((field) => field.site === site) ?? atTime[0] ?? fields[0];
}

/** One object, where its crop is in the report, or else its field. */
function thumbnail(place) {
  const field = pictureOf(place.well, place);
  if (!field) return wellName(place.well);
  const alt = `Well ${wellName(place.well)}`;
  if (!(place.crop >= 0 && field.kinds.includes("crops") && field.site === place.site && field.time === place.time)) {
    return element("img", { class: "field", alt, src: `${field.path}_preview.jpg`, loading: "lazy" });
  }
  const style = `object-position:${-96 * place.crop}px 0`;
  return element("img", { class: "crop", alt, src: `${field.path}_crops.jpg`, style });
}

function wellFigure(number, place, kind, lead = "") {
  const field = pictureOf(number, place);
  const { readout, found, status, role } = index.wells;
  const facts = [
    role[number],
    found?.[number] != null && `${shown(found[number])} ${index.facts.noun ?? "objects"}`,
    readout?.[number] != null && `readout ${shown(readout[number])}`,
    status[number] !== "ok" && status[number],
  ];
  const alt = `Well ${wellName(number)}`;
  return element(
    "figure",
    {},
    element("h2", {}, `${lead}${wellName(number)}: ${treatmentOf(number)}`),
    element("figcaption", {}, facts.filter(Boolean).join(" · ")),
    field && element("img", { class: "field", alt, src: `${field.path}_${field.kinds.includes(kind) ? kind : "preview"}.jpg` }),
    field?.kinds.includes("crops") && element("img", { alt: `Objects of ${alt}`, src: `${field.path}_crops.jpg` }),
    !field && element("p", { class: "help" }, "There is no picture of this well."),
  );
}

function openWells(target) {
  const numbers = wellsOf(target);
  if (!numbers.length) return;
  const dialog = document.querySelector("#wells");
  const state = { number: numbers[0], place: typeof target.well === "number" ? target : {}, kind: "preview" };
  address.set("open", JSON.stringify(target));
  const body = element("div");
  const chip = (label, pressed, change) =>
    button(label, () => {
      Object.assign(state, change);
      draw();
      [...body.querySelectorAll("button")].find((each) => each.textContent === label)?.focus();
    }, { "aria-pressed": String(pressed) });

  function draw() {
    const { number, place, kind } = state;
    const field = pictureOf(number, place);
    const control = controlFor(number);
    const fields = index.pictures[number];
    const timed = new Set(fields.map(([, time]) => time)).size > 1;
    const wells = numbers.slice(0, MOST_CHIPS).map((n) => chip(wellName(n), n === number, { number: n }));
    const sites = fields.map(([site, time]) =>
      chip(`Site ${site}${timed ? `, time ${time}` : ""}`, site === field.site && time === field.time, { place: { site, time } }),
    );
    body.replaceChildren(
      element("div", { class: "row" }, wells.length > 1 && wells, numbers.length > MOST_CHIPS && `and ${numbers.length - MOST_CHIPS} more`),
      element(
        "div",
        { class: "row" },
        sites.length > 1 && sites,
        field?.kinds.includes("map") && chip("Voxel categories", kind === "map", { kind: kind === "map" ? "preview" : "map" }),
        field && Object.entries(index.colours).map(([name, rgb]) => swatch(`rgb(${rgb})`, name)),
        field && element("span", { class: "help" }, Object.keys(index.outlines).length > 0 && "Outlines:"),
        field && Object.entries(index.outlines).map(([name, rgb]) => swatch(`rgb(${rgb})`, name)),
        field && element("span", { class: "help" }, "All wells are shown at one contrast."),
      ),
      element("div", { class: "pair" }, wellFigure(number, place, kind), control !== undefined && wellFigure(control, { time: field?.time }, kind, "Control ")),
    );
  }

  draw();
  const title = element("h2", {}, numbers.length > 1 ? `${numbers.length} wells` : "Well");
  dialog.replaceChildren(element("header", {}, title, button("Close", () => dialog.close())), body);
  dialog.onclose = () => dialog.open || address.set("open", null);
  dialog.onclick = (event) => event.target === dialog && dialog.close();
  if (!dialog.open) dialog.showModal();
}
