// From a page's blocks to the screen.
"use strict";

function pictures(items) {
  const figures = items.map((item) => {
    const picture = item.src
      ? element("img", { class: "strip", src: item.src, alt: item.caption })
      : button(thumbnail(item), () => openWells({ well: item.well, site: item.site, time: item.time }));
    const caption = item.category ? swatch(`rgb(${index.categoryColours[item.category]})`, item.caption) : item.caption;
    return element("figure", {}, picture, element("figcaption", {}, caption));
  });
  return element("div", { class: "gallery" }, figures);
}

function choiceBlock({ label, options }) {
  const choices = new Map(options);
  const group = element("div", { class: "group" });
  const first = choices.has(address.get(label)) ? address.get(label) : options[0][0];
  const change = (name) => { address.set(label, name); fill(group, choices.get(name)); };
  fill(group, choices.get(first));
  return element("div", {}, element("div", { class: "row" }, menu(label, [...choices.keys()], first, change)), group);
}

const BLOCKS = {
  text: ({ text }) => element("section", {}, element("p", {}, text)),
  code: (block) => panel(block, [], element("pre", {}, block.text)),
  notes: ({ title, items, warning }) =>
    element("section", { class: warning && "warning" }, element("h2", {}, title), element("ul", {}, items.map((item) => element("li", {}, item)))),
  cards: ({ items }) =>
    element("div", { class: "cards" }, items.map(({ title, value, detail, page, mood }) =>
      element("a", { class: `card ${mood}`, href: index.pages.some(([name]) => name === page) && `#${page}` }, title, element("b", {}, value), element("span", { class: "help" }, detail)))),
  gallery: (block) => panel(block, [], pictures(block.items)),
  choice: choiceBlock,
  table: tableBlock,
  figure: figureBlock,
  plates: platesBlock,
  feature: featureBlock,
};

function fill(parent, blocks, ...first) {
  for (const plot of parent.querySelectorAll(".js-plotly-plot")) Plotly.purge(plot);
  parent.replaceChildren(...first, ...blocks.map((block) => BLOCKS[block.type](block)));
}

function navigate(place) {
  location.hash = place;
}

async function showPage() {
  index ??= await load("index");
  const asked = location.hash;
  const [page, title] = index.pages.find(([name]) => name === address.page) ?? index.pages[0];
  const blocks = await load(page);
  if (location.hash !== asked) return;
  const links = index.pages.map(([name, words]) => element("a", { href: `#${name}`, "aria-current": name === page && "page" }, words));
  const main = document.querySelector("main");
  document.title = `${title} · ${index.title} · wellscope`;
  document.querySelector("nav").replaceChildren(element("strong", {}, "wellscope"), element("small", {}, index.title), ...links);
  fill(main, blocks, element("h1", {}, title));
  main.dataset.page = page;
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  if (address.get("open")) openWells(JSON.parse(address.get("open")));
  else document.querySelector("#wells").close();
}

addEventListener("hashchange", showPage);
showPage();
