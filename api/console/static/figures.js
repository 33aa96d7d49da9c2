// Draws Plotly figures, with their choices and a download. Plotly itself loads when the first is needed.
"use strict";

const PLOTLY_URL = document.currentScript.dataset.plotly;
const NARROW_PIXELS = 620;
const LEAST_PLOT_PIXELS = 170;
const TITLE_PIXELS = 34;
let plotlyLoaded;

function plotly() {
  plotlyLoaded ??= new Promise((onload, fail) => {
    const onerror = () => fail(new Error("The figures' library did not load. Reload the page."));
    document.head.append(element("script", { src: PLOTLY_URL, onload, onerror }));
  });
  return plotlyLoaded;
}

function asText(label) {
  // A figure's own markup goes; users' text, which was escaped for Plotly, becomes plain again.
  const bare = label.replace(/<br>/g, " ").replace(/<[^>]*>/g, "");
  return bare.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
}

// The title moves to the caption, where it can wrap. On a phone a legend goes underneath.
function forPage(layout, narrow) {
  const fitted = { ...structuredClone(layout), title: undefined, autosize: true };
  fitted.margin = { ...fitted.margin, t: (layout.margin?.t ?? 70) - TITLE_PIXELS };
  fitted.height = (layout.height ?? 450) - TITLE_PIXELS;
  if (matchMedia("(pointer: coarse)").matches) fitted.dragmode = false;
  if (narrow && !layout.legend2) {
    fitted.legend = { ...fitted.legend, orientation: "h", xref: "container", x: 0, xanchor: "left" };
    Object.assign(fitted.legend, { yref: "container", y: 0, yanchor: "bottom" });
    fitted.legend.title = { ...fitted.legend.title, side: "top" };
  }
  return fitted;
}

// Panels side by side, a grid of numbers or a drawing without axes cannot be squeezed. They scroll instead.
function needsWidth({ layout, data }) {
  const split = Object.entries(layout).some(([name, axis]) => name.startsWith("xaxis") && axis.domain?.[0] > 0);
  return split || data.some(({ type }) => type === "heatmap") || layout.xaxis?.visible === false;
}

// So does a figure whose labels turn out to leave no room for it.
function isCramped(plot) {
  const width = (selector) => plot.querySelector(selector)?.getBoundingClientRect().width;
  const between = [...plot.querySelectorAll(".infolayer > [class^=legend]:not(.legend)")];
  if (between.some((legend) => legend.getBoundingClientRect().height > 60)) return true;
  const forTicks = 12 * plot.querySelectorAll(".xtick").length;
  return width(".nsewdrag") < Math.max(LEAST_PLOT_PIXELS, forTicks, (width(".xtitle") ?? 0) - 60);
}

function choosers({ choices = {}, options = {} }, choose) {
  return Object.entries(choices).map(([name, values]) => {
    const select = element("select", { name }, ...values.map((value) => element("option", { value }, value)));
    select.value = options[name] ?? values[0];
    select.onchange = () => choose({ [name]: select.value }, name);
    return element("label", {}, name[0].toUpperCase() + name.slice(1).replaceAll("_", " "), select);
  });
}

function button(text, onclick) {
  return element("button", { type: "button", className: "small", onclick }, text);
}

function download(figure, filename) {
  const size = { width: 1000, height: figure.layout.height ?? 450 };
  return Plotly.downloadImage(structuredClone(figure), { format: "svg", filename, ...size });
}

async function show(holder, figure, earlier, focusOn) {
  const { meta = {} } = figure.layout;
  const title = asText(figure.layout.title?.text ?? holder.dataset.name);
  const choose = (change, name) => draw(holder, { ...meta.options, ...change }, [...earlier, meta.options], name);
  const plot = element("div", { className: needsWidth(figure) ? "wide" : "", role: "img", ariaLabel: title });
  const render = () => {
    const layout = forPage(figure.layout, plot.clientWidth < NARROW_PIXELS);
    return Plotly.newPlot(plot, structuredClone(figure.data), layout, { responsive: true, displayModeBar: false });
  };
  const tools = [...choosers(meta, choose)];
  if (earlier.length) tools.push(button("Back", () => draw(holder, earlier.at(-1), earlier.slice(0, -1))));
  const reset = Object.assign(button("Reset the zoom", () => show(holder, figure, earlier)), { hidden: true });
  tools.push(reset, button("Download SVG", () => download(figure, holder.dataset.name)));

  const old = holder.querySelector(".js-plotly-plot");
  if (old) Plotly.purge(old);
  holder.style.minHeight = `${holder.offsetHeight}px`; // Or the page would jump while it is empty.
  holder.replaceChildren(
    element("figcaption", {}, element("h2", {}, title), element("div", { className: "actions" }, ...tools)),
    element("div", { className: "scroll", tabIndex: 0, role: "group", ariaLabel: `Figure: ${title}` }, plot),
  );
  await render();
  if (!plot.classList.contains("wide") && isCramped(plot)) {
    plot.classList.add("wide");
    await render();
  }
  holder.style.minHeight = "";
  tools.map((tool) => tool.control).find((select) => focusOn && select?.name === focusOn)?.focus();
  plot.on("plotly_relayout", (change) => {
    if (Object.keys(change).some((name) => name.includes(".range"))) reset.hidden = false;
  });
  plot.on("plotly_click", ({ points }) => {
    const wanted = points[0]?.customdata?.options;
    if (wanted && Object.entries(wanted).some(([name, value]) => meta.options?.[name] !== value)) choose(wanted);
  });
}

async function draw(holder, options = {}, earlier = [], focusOn = undefined) {
  const url = new URL(holder.dataset.figure, location.href);
  for (const [name, value] of Object.entries(options)) url.searchParams.set(name, value);
  holder.wanted = url;
  holder.ariaBusy = "true";
  try {
    const [figure] = await Promise.all([ask(url).then((response) => response.json()), plotly()]);
    if (holder.wanted !== url) return;
    await show(holder, figure, earlier, focusOn);
  } catch (refusal) {
    holder.querySelectorAll(".loading, .notice").forEach((each) => each.remove());
    holder.append(notice(refusal.message));
  }
  holder.ariaBusy = "false";
}

document.querySelectorAll("[data-figure]").forEach((holder) => whenOpen(holder, draw));
