// Tables that sort, filter and download.
"use strict";

const ROWS_ON_A_PAGE = 15;
const HEADINGS = { z_prime: "Z′", z_prime_low: "Z′ from", z_prime_high: "Z′ to", robust_z_prime: "Robust Z′", p_value: "p", q_value: "q", n_wells: "Wells", any_dose_below_p_001: "Any dose with p < 0.01" };

function heading(name) {
  const words = name.replaceAll("_", " ").replace(/\b(ec50|ic50|auc|ssmd|cv|sd|svm|av|nes|es|anova|rms)\b/g, (word) => word.toUpperCase());
  return Object.hasOwn(HEADINGS, name) ? HEADINGS[name] : words[0].toUpperCase() + words.slice(1);
}

/** Text that a spreadsheet would run as a formula gets a leading apostrophe. */
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${(/^[=+\-@\t\r]/.test(value) && Number.isNaN(Number(value)) ? "'" : "") + value.replaceAll('"', '""')}"`;
}

/** A feature's name may wrap after any underscore, and each driver of a hit starts a line. */
function breakable(text) {
  return text.split(/(?<=_| SD;)/).flatMap((part) => [part, element(part.endsWith(" SD;") ? "br" : "wbr")]);
}

function tableBlock(block) {
  const { columns } = block;
  const names = Object.keys(columns);
  const everything = [...(columns[names[0]] ?? []).keys()];
  const numeric = new Set(names.filter((name) => columns[name].some((value) => typeof value === "number")));
  const state = { rows: everything, by: null, sign: 1, start: 0, wanted: "" };
  const [head, body, foot] = [element("tr"), element("tbody"), element("div", { class: "row help" })];
  const order = new Intl.Collator(undefined, { numeric: true }).compare;

  function update(change) {
    Object.assign(state, { start: 0 }, change);
    const words = state.wanted.toLowerCase().split(/\s+/).filter(Boolean);
    const has = (row, word) => names.some((name) => shown(columns[name][row]).toLowerCase().includes(word));
    state.rows = everything.filter((row) => words.every((word) => has(row, word)));
    const values = columns[state.by];
    const compare = numeric.has(state.by) ? (a, b) => a - b : order;
    if (values) state.rows.sort((a, b) => (values[a] === null) - (values[b] === null) || state.sign * compare(values[a], values[b]));
    draw();
  }

  function rowOf(row) {
    const cells = names.map((name) => {
      const text = shown(columns[name][row]);
      return element("td", { class: numeric.has(name) ? "number" : text.length > 48 && "long" }, breakable(text));
    });
    const open = block.selects
      ? () => navigate(`${address.page}?${new URLSearchParams({ [block.selects]: columns[names[0]][row] })}`)
      : () => openWells(Object.fromEntries(block.opens.map((name) => [name, columns[name][row]])));
    const onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      open();
    };
    const active = { tabindex: 0, onclick: open, onkeydown };
    return element("tr", block.selects || block.opens.length ? active : {}, cells);
  }

  const turn = (by) => () => { state.start += by * ROWS_ON_A_PAGE; draw(); };
  const [previous, next, count] = [button("Previous", turn(-1)), button("Next", turn(1)), element("span")];

  function draw() {
    const { rows, start } = state;
    const stop = Math.min(rows.length, start + ROWS_ON_A_PAGE);
    body.replaceChildren(...rows.slice(start, stop).map(rowOf));
    names.forEach((name, at) => head.children[at].setAttribute("aria-sort", name !== state.by ? "none" : state.sign > 0 ? "ascending" : "descending"));
    count.textContent = rows.length ? `${start + 1} to ${stop} of ${rows.length.toLocaleString("en")}` : "No rows";
    [previous.disabled, next.disabled] = [start === 0, stop === rows.length];
  }

  function save() {
    const lines = [names, ...state.rows.map((row) => names.map((name) => columns[name][row]))];
    const text = `\ufeff${lines.map((cells) => cells.map(csvCell).join(",")).join("\r\n")}`;
    download(`${block.title}.csv`, URL.createObjectURL(new Blob([text], { type: "text/csv" })));
  }

  for (const name of names) {
    const sort = button(heading(name), () => update({ by: name, sign: state.by === name ? -state.sign : 1 }));
    head.append(element("th", { class: numeric.has(name) && "number" }, sort));
  }
  if (everything.length > ROWS_ON_A_PAGE) foot.append(previous, next, count);
  draw();
  const filter = element("input", { type: "search", placeholder: "Filter", "aria-label": "Filter", oninput: () => update({ wanted: filter.value }) });
  const grid = element("table", {}, element("thead", {}, head), body);
  return panel(block, [everything.length > 8 && filter, button("CSV", save)], element("div", { class: "scroll" }, grid), foot);
}
