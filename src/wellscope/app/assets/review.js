// Looking at the images, labelling objects, and leaving out wells.
"use strict";

function viewerStep() {
  const [picture, controls] = [element("img", { alt: "The field" }), element("div")];
  const view = { field: 0, z: null, outlines: true, categories: false, channels: {} };
  const hidden = new Set();
  let [drawing, stale] = [false, false];

  async function draw() {
    if (drawing) return (stale = true);
    drawing = true;
    const channels = Object.fromEntries(Object.entries(view.channels).filter(([name]) => !hidden.has(name)));
    const image = await ask("view", { ...view, channels });
    if (image) { URL.revokeObjectURL(picture.src); picture.src = URL.createObjectURL(image); }
    drawing = false;
    if (stale) { stale = false; draw(); }
  }

  const input = (label, attributes, set) => element("label", {}, label, element("input", { ...attributes, oninput: ({ target }) => { set(target); draw(); } }));
  const tick = (label, on, set) => input(label, { type: "checkbox", checked: on && "" }, (box) => set(box.checked));

  async function begin() {
    const first = await ask("contrast", { field: view.field });
    if (!first) return;
    view.channels = first.channels;
    const rows = Object.entries(view.channels).map(([name, own]) =>
      element("div", { class: "row" },
        tick(name, true, (on) => (on ? hidden.delete(name) : hidden.add(name))),
        input("Colour", { type: "color", value: own.colour }, ({ value }) => (own.colour = value)),
        [["Black", "low"], ["White", "high"]].map(([label, key]) => input(label, { type: "range", max: own.top, step: "any", value: own[key] }, ({ value }) => (own[key] = Number(value))))));
    const plane = element("span", { class: "help" }, "all planes");
    const setPlane = ({ value }) => { view.z = value > 0 ? value - 1 : null; plane.textContent = value > 0 ? `${value} of ${first.depth}` : "all planes"; };
    controls.replaceChildren(...rows, element("div", { class: "row" },
      first.depth > 1 && [input("Plane", { type: "range", max: first.depth, value: 0 }, setPlane), plane],
      tick("Outlines", true, (on) => (view.outlines = on)),
      state.assignments.assay === "voxels" && tick("Voxel categories", false, (on) => (view.categories = on)),
      menu("Zoom", ["25%", "50%", "100%", "200%", "400%"], "100%", (value) => (picture.style.zoom = value))));
    draw();
  }

  begin();
  const choose = menu("Well, site and time", state.fields, null, (name) => { view.field = state.fields.indexOf(name); draw(); });
  return [element("section", {}, element("div", { class: "row" }, choose), controls, element("div", { class: "stage" }, picture))];
}

let classes = ["well", "poor"];

function labelStep() {
  const [gallery, chips, result] = [element("div", { class: "gallery" }), element("div", { class: "row" }), element("p", { role: "status" })];
  let [current, counts, labels] = [classes[0], {}, null];

  function drawChips() {
    classes = [...new Set([...classes, ...Object.keys(counts)])];
    const add = element("input", { placeholder: "Another class", "aria-label": "Another class", onchange: () => { classes.push((current = add.value.trim() || current)); add.onchange = null; setTimeout(drawChips); } });
    chips.replaceChildren(...classes.map((name) => button(`${name} (${counts[name] ?? 0})`, () => { current = name; drawChips(); }, { "aria-pressed": String(name === current) })), add);
  }

  function tile({ number, well, crop, guess }) {
    const usual = guess ? `${guess}?` : well;
    const caption = element("figcaption", {}, usual);
    const image = element("img", { class: "crop", src: `objects/${number}`, alt: `An object of well ${well}`, style: `object-position:${-96 * crop}px 0`, "data-number": number });
    let given = "";
    const made = element("figure", {}, button(image, async () => {
      const name = given === current ? "" : current;
      const saved = await ask("label", { number, name });
      if (!saved) return;
      [given, counts, caption.textContent] = [name, saved, name || usual];
      made.classList.toggle("labelled", Boolean(name));
      drawChips();
    }), caption);
    return made;
  }

  async function more() {
    const page = await ask("objects");
    if (!page) return;
    counts = page.counts;
    gallery.replaceChildren(...page.items.map(tile));
    drawChips();
  }

  async function train() {
    result.textContent = "Training…";
    const model = await ask("train", {});
    const percent = (share) => `${Math.round(100 * share)}%`;
    result.textContent = model ? `Cross-validated accuracy: ${percent(model.accuracy)} ± ${percent(model.accuracy_error)}. Always guessing the commonest class gives ${percent(model.commonest_class)}.` : "";
    if (model) { [labels, apply.disabled] = [model.labels, false]; more(); }
  }

  const use = async (path) => (await update("settings", { assignments: { "curate.labels": path } }, false)) && start("analyze");
  const apply = button("Apply to the screen", () => use(labels), { class: "main", disabled: "" });
  const tools = [button("Train", train), apply, state.assignments["curate.labels"] && button("Stop using it", () => use("")), button("More objects", more)];
  const help = "Choose a class, then its objects: five of each at least. Well and poor mean how an object is segmented, and poor ones are left out. After training, the least certain come first.";
  if (state.job.state !== "running") more();
  return [jobPanel(), panel({ title: "Teach by example", help }, [], chips, element("div", { class: "row" }, tools, result), gallery)];
}

function excludeStep() {
  let well = state.measured[0];
  const reason = element("input", { class: "wide", "aria-label": "Reason", placeholder: "Why, such as: a hair" });
  const set = async (key, value) => (await update("settings", { assignments: { [key]: value } }, false)) && start("analyze");
  const exclude = () => (reason.value.trim() ? set(`exclude.${well}`, JSON.stringify(reason.value)) : complain("Give a reason. It goes in the ledger."));
  const listed = Object.entries(state.assignments).filter(([key]) => key.startsWith("exclude."));
  const help = "The analysis is fitted again without it. No image is read, and nothing is deleted.";
  return [
    panel({ title: "Leave out a well", help }, [],
      element("div", { class: "row" }, menu("Well", state.measured, well, (name) => (well = name)), reason, button("Exclude and refit", exclude, { class: "main" })),
      listed.map(([key, why]) => element("div", { class: "row" }, `${key.slice(8)}: ${why}`, button("Put back", () => set(key, ""))))),
    jobPanel(),
    panel({ title: "The same as a command" }, [], element("pre", {}, state.command)),
  ];
}
