// Building elements, loading data, and the state that lives in the address.
"use strict";

/** Children that are strings become text nodes, so no text is ever read as markup. */
function element(tag, attributes = {}, ...children) {
  const made = tag.startsWith("svg:")
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== null && value !== false) made.setAttribute(name, value);
  }
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}

function panel({ title, help }, tools, ...children) {
  const words = element("div", {}, element("h2", {}, title), help && element("p", { class: "help" }, help));
  return element("section", {}, element("header", {}, words, tools), ...children);
}

function button(label, onclick, attributes = {}) {
  return element("button", { type: "button", onclick, ...attributes }, label);
}

function menu(label, options, chosen, onchange) {
  const items = options.map((name) => element("option", { value: name, selected: name === chosen }, name));
  const select = element("select", { "aria-label": label, onchange: () => onchange(select.value) }, items);
  return element("label", {}, label, select);
}

function swatch(colour, label) {
  return element("span", {}, element("i", { class: "swatch", style: `background:${colour}` }), label);
}

function shown(value) {
  if (value === null || value === undefined || Number.isNaN(value)) return "";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "number") return String(value);
  if (value !== 0 && (Math.abs(value) < 1e-3 || Math.abs(value) >= 1e9)) return value.toExponential(1);
  return String(Math.abs(value) >= 1000 ? Math.round(value) : Number(value.toPrecision(3)));
}

function download(name, address) {
  element("a", { href: address, download: name.replace(/[^\p{L}\p{N}.-]+/gu, "_") }).click();
}

const scripts = new Map();
const provided = new Map();

function provide(name, data) {
  provided.set(name, data);
}

function script(src) {
  if (!scripts.has(src)) {
    const loading = (onload, onerror) => document.head.append(element("script", { src, onload, onerror }));
    scripts.set(src, new Promise(loading));
  }
  return scripts.get(src);
}

async function load(name) {
  await script(`data/${name}.js`);
  return provided.get(name);
}

const address = {
  get page() {
    return location.hash.slice(1).split("?")[0] || "overview";
  },
  get choices() {
    return new URLSearchParams(location.hash.split("?")[1]);
  },
  get(key) {
    return this.choices.get(key);
  },
  set(key, value) {
    const choices = this.choices;
    if (value === null) choices.delete(key);
    else choices.set(key, value);
    history.replaceState(null, "", `#${this.page}${choices.size ? `?${choices}` : ""}`);
  },
};
