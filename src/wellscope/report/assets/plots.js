// Plotly figures, as `report/blocks.py` defines them.
"use strict";

function literal(text) {
  return String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;");
}

function colourColumns(trace) {
  const own = ["cluster", "time"].filter((name) => new Set(trace.customdata.map((place) => place[name])).size > 1);
  const varied = Object.keys(index.wells).filter((name) => new Set(index.wells[name]).size > 1);
  return [...own, ...varied.filter((name) => !["well", "found", "fields", "file"].includes(name))];
}

/** The first trace, split or shaded by a column of the wells. */
function coloured([trace, ...others], column) {
  const values = trace.customdata.map((place) => (["cluster", "time"].includes(column) ? place[column] : index.wells[column]?.[place.well]));
  const text = trace.customdata.map((place) => literal(`${wellName(place.well)}: ${treatmentOf(place.well)}`));
  const base = { ...trace, text, hoverinfo: "text" };
  if (column !== "cluster" && values.some((value) => typeof value === "number")) {
    const color = column === "dose" ? values.map((value) => (value > 0 ? Math.log10(value) : null)) : values;
    const colorbar = { title: { text: literal(column === "dose" ? "log₁₀ dose" : column), side: "right" }, thickness: 12 };
    return [...others, { ...base, marker: { ...trace.marker, color, colorscale: "Viridis", colorbar } }];
  }
  const groups = [...Map.groupBy(values.keys(), (at) => values[at] ?? "none")];
  if (groups.length > 30) {
    const rare = groups.sort((a, b) => b[1].length - a[1].length).splice(29);
    groups.push(["others", rare.flatMap(([, rows]) => rows)]);
  }
  const split = groups.map(([name, rows], at) => {
    const picked = ["x", "y", "z", "text", "customdata"].filter((key) => base[key]).map((key) => [key, rows.map((row) => base[key][row])]);
    const symbol = ["circle", "diamond", "square"][Math.floor(at / index.palette.length)];
    const marker = { ...trace.marker, symbol, color: index.palette[at % index.palette.length] };
    return { ...base, ...Object.fromEntries(picked), marker, name: literal(name), showlegend: true };
  });
  return [...others, ...split];
}

function figureBlock(block) {
  const plot = element("div", { role: "img", "aria-label": block.title, style: `min-height:${block.layout.height}px` });
  const columns = block.colourable ? colourColumns(block.data[0]) : [];
  let column = [address.get("colour"), "mechanism", "treatment", "cluster", columns[0]].find((name) => columns.includes(name));

  async function draw() {
    await script("plotly.min.js");
    if (!plot.isConnected) return;
    const data = block.colourable ? coloured(block.data, column) : block.data;
    const config = { responsive: true, displaylogo: false, modeBarButtons: [["zoom2d", "pan2d", "resetScale2d"]] };
    await Plotly.newPlot(plot, structuredClone(data), structuredClone(block.layout), config);
    plot.on("plotly_click", ({ points: [{ customdata }] }) => {
      const target = Array.isArray(customdata) ? customdata[0] : customdata;
      if (target !== undefined && target !== null) openWells(target);
    });
  }

  draw();
  const save = (format) => async () => download(`${block.title}.${format}`, await Plotly.toImage(plot, { format, scale: format === "png" ? 3 : 1, width: plot.clientWidth, height: plot.clientHeight }));
  const recolour = (name) => { address.set("colour", (column = name)); draw(); };
  const made = panel(block, [button("SVG", save("svg")), button("PNG", save("png"))], column && element("div", { class: "row" }, menu("Colour by", columns, column, recolour)), plot);
  made.classList.toggle("half", !block.wide);
  return made;
}
