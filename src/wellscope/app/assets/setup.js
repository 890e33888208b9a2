// The four steps from a folder to a run.
"use strict";

const ASSAYS = ["cells", "puncta", "voxels", "organoids", "colonies"];
const MAIN_SETTINGS = ["channels.nuclei", "channels.signal", "segmentation.diameter", "controls.negative", "controls.positive"];

function imagesStep() {
  const path = element("input", { class: "wide", "aria-label": "Folder", value: state.images ?? "", onchange: () => browse(path.value) });
  const folders = element("div", { class: "folders" });
  async function browse(folder, keep) {
    const found = !folder.includes("://") && (await ask("folders", { path: folder }));
    if (!found) return;
    if (!keep) path.value = found.path;
    folders.replaceChildren(button("↑ Up", () => browse(found.parent)), ...found.folders.map((name) => button(name, () => browse(`${found.path}/${name}`))));
  }
  browse("", true).then(() => (path.placeholder = "A folder of images, or of results"));
  const open = button("Open", () => { history.replaceState(null, "", "#images"); update("open", { path: path.value }); }, { class: "main" });
  return [
    panel({ title: "Choose a folder", help: "Type its path or browse to it. Your images are only ever read." }, [], element("div", { class: "row" }, path, open), folders),
    state.problem && element("section", { class: "warning" }, state.problem, " ", element("a", { href: "#settings" }, "Go to the settings")),
    state.notes && panel({ title: "What was found" }, [], noteList(state.notes)),
    state.fields && nextStep("platemap", "Next: the plate map"),
  ];
}

function painter() {
  const contents = new Map(state.map.filter((row) => row.role && row.role !== "empty").map((row) => [row.well, row]));
  const chosen = new Set();
  const columns = state.format?.[1] ?? 6;
  const grid = element("div", { class: "painted", style: `grid-template-columns:repeat(${columns},1fr)` });
  const inputs = Object.fromEntries(["treatment", "dose", "unit"].map((name) => [name, element("input", { size: name === "treatment" ? 16 : 6 })]));
  const dilution = element("input", { size: 4, value: 1 });
  let [role, adding] = ["sample", true];

  function mark(well, target) {
    if (adding) chosen.add(well);
    else chosen.delete(well);
    target.setAttribute("aria-pressed", String(adding));
  }

  function draw() {
    const wells = Object.entries(state.wells).map(([well, place]) => {
      const row = contents.get(well);
      const toggle = ({ currentTarget }) => { adding = !chosen.has(well); mark(well, currentTarget); };
      return element("button", {
        class: row?.role, title: well, "aria-label": well, "aria-pressed": "false", style: place && `grid-area:${place[0] + 1}/${place[1] + 1}`,
        onpointerdown: toggle, onclick: (event) => event.detail || toggle(event), onpointerenter: (event) => event.buttons && mark(well, event.currentTarget),
      }, row ? [row.treatment, element("br"), shown(row.dose)] : well);
    });
    grid.replaceChildren(...wells);
  }

  function paint() {
    const steps = [...new Set([...chosen].map((well) => state.wells[well]?.[1]))].sort((a, b) => a - b);
    for (const well of chosen) {
      const [treatment, dose, unit] = Object.values(inputs).map((input) => input.value.trim());
      const diluted = Number(dose) / (Number(dilution.value) || 1) ** steps.indexOf(state.wells[well]?.[1]);
      if (role === "empty") contents.delete(well);
      else contents.set(well, { well, treatment: treatment || role, dose: dose && !Number.isNaN(diluted) ? diluted : dose, unit, role });
    }
    chosen.clear();
    draw();
  }

  const save = () => {
    const rows = Object.keys(state.wells).map((well) => contents.get(well) ?? { well, role: "empty" });
    update("paint", { rows: rows.map((row) => Object.fromEntries(Object.entries(row).map(([key, value]) => [key, String(value ?? "")]))) });
  };
  draw();
  const fields = Object.entries(inputs).map(([name, input]) => element("label", {}, name[0].toUpperCase() + name.slice(1), input));
  const tools = [menu("Role", ["sample", "negative", "positive", "empty"], role, (value) => (role = value)), ...fields, element("label", {}, "Dilution for each column", dilution), button("Paint", paint)];
  const help = "Drag over wells, say what is in them, and paint. One painted map serves every plate.";
  return panel({ title: "Or paint one", help }, button("Use this map", save, { class: "main" }), element("div", { class: "row" }, tools), grid);
}

function platemapStep() {
  const upload = ({ target: { files: [file] } }) => update(`upload?${new URLSearchParams({ name: file.name })}`, file);
  const help = state.platemap ? `In use: ${state.platemap}` : "CSV, TSV or Excel, as a list or as grids. Without one, wells are still measured and clustered.";
  return [
    panel({ title: "Upload a plate map", help }, [], element("input", { type: "file", "aria-label": "Plate map", onchange: upload })),
    painter(),
    state.platemap && panel({ title: "The design" }, [], noteList(state.notes.slice(1))),
    nextStep("settings", "Next: the settings"),
  ];
}

function settingsStep() {
  const [picture, words] = [element("img", { class: "preview", alt: "" }), element("p", { class: "help" })];
  let [field, latest] = [0, 0];
  async function look() {
    const mine = ++latest;
    words.textContent = "Working…";
    const found = await ask("preview", { field });
    if (mine === latest) [picture.src, words.textContent] = [found?.picture ?? "data:,", found?.words ?? ""];
  }
  async function change(key, value) {
    const had = Boolean(state.fields);
    if (!(await update("settings", { assignments: { [key]: value } }, false))) return;
    if (had !== Boolean(state.fields) || !had) showStep();
    else look();
  }
  const control = ([key, usual, meaning]) =>
    element("label", { class: "setting" }, element("b", {}, key), element("span", { class: "help" }, meaning.replaceAll("`", "")),
      element("input", { "aria-label": key, value: state.assignments[key] ?? "", placeholder: usual || "automatic", onchange: ({ target }) => change(key, target.value) }));
  const others = state.settings.filter(([key]) => !MAIN_SETTINGS.includes(key) && !["assay", "exclude", "gates"].includes(key));
  const groups = [...Map.groupBy(others, ([key]) => (key.includes(".") ? key.split(".")[0] : "general"))];
  const form = panel({ title: "Everything has a default", help: "Change only what the preview shows to be wrong." }, [],
    element("div", { class: "row" }, menu("Assay", ASSAYS, state.assignments.assay ?? "cells", (value) => change("assay", value))),
    state.settings.filter(([key]) => MAIN_SETTINGS.includes(key)).map(control),
    groups.map(([name, own]) => element("details", {}, element("summary", {}, name), own.map(control))));
  const shownField = state.fields && panel({ title: "Preview" }, [],
    element("div", { class: "row" }, menu("Field", state.fields.slice(0, 3000), null, (name) => { field = state.fields.indexOf(name); look(); })), picture, words);
  form.classList.add("half");
  if (shownField) { shownField.classList.add("half", "sticky"); look(); }
  return [state.problem && element("section", { class: "warning" }, state.problem), form, shownField, nextStep("run", "Next: run")];
}

/** Follows the job while it runs, and shows the page afresh when it ends. */
function jobPanel() {
  const [bar, words, notes] = [element("progress"), element("p", { role: "status" }), element("div")];
  const cancel = button("Cancel", () => ask("cancel", {}));
  const made = element("section", { hidden: state.job.state === "idle" && "" }, element("header", {}, words, cancel), bar, notes);
  function draw(job) {
    const measuring = job.done < job.total;
    const ends = { done: "Finished.", cancelled: "Stopped. Run again to resume: finished fields are kept.", failed: job.error };
    words.replaceChildren(ends[job.state] ?? (measuring ? `Measuring: ${job.done} of ${job.total} fields` : "Working…"), job.state === "done" ? element("a", { href: "#report" }, " Read the report") : "");
    bar.hidden = cancel.hidden = job.state !== "running";
    if (measuring) bar.value = job.done / job.total;
    else bar.removeAttribute("value");
    notes.replaceChildren(noteList(job.notes));
    if (job.state === "running") setTimeout(follow, 300);
  }
  async function follow() {
    if (!made.isConnected) return;
    const job = await (await fetch("job")).json();
    if (job.state === "running") draw(job);
    else update("state");
  }
  draw(state.job);
  return made;
}

async function start(path) {
  if (await ask(path, {})) await update("state");
}

function runStep() {
  const out = element("input", { class: "wide", value: state.out, onchange: () => update("settings", { assignments: {}, out: out.value }, false).then(() => (command.textContent = state.command)) });
  const command = element("pre", {}, state.command);
  const run = button(state.job.state === "cancelled" ? "Resume" : "Run", () => start("run"), { class: "main", disabled: state.job.state === "running" && "" });
  return [
    panel({ title: "Measure, analyse and report", help: "Only new or changed fields are measured." }, [], element("div", { class: "row" }, element("label", { class: "wide" }, "Results folder", out), run)),
    jobPanel(),
    panel({ title: "The same as a command" }, [], command),
  ];
}
