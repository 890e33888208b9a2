// Talking to the server, and moving between the steps.
"use strict";

let state;
let waiting = 0;

function complain(text) {
  const message = document.querySelector("#message");
  [message.textContent, message.hidden, message.onclick] = [text, !text, () => complain("")];
}

/** A GET without a body, else a POST. A refusal is shown, and gives undefined. */
async function ask(path, body) {
  const raw = body instanceof Blob;
  const sent = { method: "POST", body: raw ? body : JSON.stringify(body), headers: { "Content-Type": `application/${raw ? "octet-stream" : "json"}` } };
  document.body.classList.toggle("busy", ++waiting > 0);
  try {
    const response = await fetch(path, body === undefined ? {} : sent);
    const answer = await (response.headers.get("Content-Type").includes("json") ? response.json() : response.blob());
    if (response.ok) return answer ?? true;
    complain(answer.error ?? "That did not work. The terminal that runs wellscope has the details.");
  } catch {
    complain("wellscope no longer answers. Start it again with: wellscope app");
  } finally {
    document.body.classList.toggle("busy", --waiting > 0);
  }
}

async function update(path, body, redraw = true) {
  complain("");
  const answer = await ask(path, body);
  if (answer) state = answer;
  if (answer && redraw) showStep();
  return answer;
}

function noteList(notes) {
  return element("ul", {}, notes.map(({ text, warning }) => element("li", { class: warning && "warning" }, warning ? `Warning: ${text}` : text)));
}

function nextStep(name, label) {
  return element("div", {}, button(label, () => (location.hash = name), { class: "main" }));
}

const STEPS = {
  images: ["1 Images", imagesStep, () => true],
  platemap: ["2 Plate map", platemapStep, () => state.fields],
  settings: ["3 Settings", settingsStep, () => state.images || state.finished],
  run: ["4 Run", runStep, () => state.fields || state.finished],
  report: ["Report", () => [element("iframe", { src: "report/index.html", title: "Report" })], () => state.finished],
  viewer: ["Viewer", viewerStep, () => state.fields],
  label: ["Label objects", labelStep, () => state.finished && state.images],
  exclude: ["Exclude wells", excludeStep, () => state.finished],
};

function showStep() {
  const name = Object.hasOwn(STEPS, address.page) && STEPS[address.page][2]() ? address.page : state.finished ? "report" : "images";
  const links = Object.entries(STEPS).map(([key, [title, , ready]]) => element("a", { href: ready() ? `#${key}` : null, "aria-current": key === name && "page" }, title));
  document.querySelector("nav").replaceChildren(element("strong", {}, "wellscope"), element("small", {}, state.out.split(/[\\/]/).at(-1)), ...links);
  const [title, make] = STEPS[name];
  document.querySelector("main").replaceChildren(element("h1", {}, title.replace(/^\d /, "")), ...make().filter(Boolean));
}

addEventListener("hashchange", () => update("state"));
update("state");
