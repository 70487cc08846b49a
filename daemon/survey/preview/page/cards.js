// The cards of an episode: its clocks, and then each output.

const FIRST_CHARTS = 6;
const MOST_LISTED_STEPS = 256;

function rateText(episode, stream) {
  if (stream.interp === "constant" || stream.rows < 2 || !episode.inSeconds) return "";
  return `${short(1 / stream.step, 3)} Hz`;
}

function joined(...parts) {
  return parts.filter(Boolean).join(" · ");
}

function clocksCard(episode, state, width) {
  const thinned = episode.times.length < episode.samples;
  const samples = counted(episode.samples, "sample") + (thinned ? `, ${episode.times.length} of them here` : "");
  const facts = joined(`episode_index ${episode.index}`, samples, !episode.inSeconds && "no rate, so time counts rows");
  return html(
    "section",
    { id: "clocks" },
    html("h2", {}, episode.name, html("small", {}, facts)),
    html("p", { class: "quiet" }, joined(episode.file, episode.task && `“${episode.task}”`)),
    timeline(episode, state.sample, width, (sample) => state.change({ sample })),
  );
}

function isPadding(output, at) {
  return output.mask ? output.mask[at] > 0 : output.parts.some((part) => part.covers[at] > 0);
}

function maskStrip(output, sample) {
  const count = output.steps.length;
  const flags = range(count).map((i) => isPadding(output, sample * count + i));
  const padded = flags.filter(Boolean).length;
  const name = output.mask ? `${output.name}_is_pad` : "no mask is delivered";
  const cell = (flag, i) => html("i", { class: flag ? "padding" : "", title: `step ${output.steps[i]}` });
  if (!output.mask && padded === 0) return null;
  return html(
    "div",
    { class: "mask quiet" },
    html("span", {}, `${name}: ${padded} of ${count} are padding`),
    count <= MOST_LISTED_STEPS && flags.map(cell),
  );
}

function partCharts(episode, output, part, state, key) {
  const stream = episode.streams[part.stream];
  const all = stream.labels.length;
  const count = state.opened.get(key) ? all : Math.min(all, FIRST_CHARTS);
  const facts = joined(
    stream.dataset !== stream.name && stream.dataset,
    counted(stream.rows, "row") + (stream.times.length < stream.rows ? ", drawn thinned between the windows" : ""),
    rateText(episode, stream),
    stream.interp,
    stream.isLatched && "latched",
    stream.latency && `latency ${short(stream.latency)} s`,
  );
  const onclick = () => {
    state.opened.set(key, count < all);
    state.change({});
  };
  const more = all < stream.width ? `Show the first ${all} of ${stream.width}` : `Show all ${all}`;
  return [
    html("h3", {}, stream.name, html("small", {}, facts)),
    part.values && html("div", { class: "charts" }, range(count).map((i) => chart(episode, output, part, i, state))),
    part.values && all > FIRST_CHARTS && html("button", { onclick }, count < all ? `${more} columns` : "Show fewer"),
  ];
}

// Time runs to the right, as in the charts.
function numbersTable(output, sample) {
  const first = sample * output.steps.length;
  const places = range(Math.min(output.steps.length, MOST_LISTED_STEPS));
  const cell = (tag, i, text) => html(tag, isPadding(output, first + i) ? { class: "padding" } : {}, text);
  const row = (column) => {
    const cells = places.map((i) => cell("td", i, short(output.values[(first + i) * output.columns + column])));
    return html("tr", {}, html("th", {}, `column ${column}`), cells);
  };
  const heads = places.map((i) => cell("th", i, String(output.steps[i])));
  return html(
    "table",
    {},
    html("thead", {}, html("tr", {}, html("th", {}, "step"), heads)),
    html("tbody", {}, range(output.columns).map(row)),
  );
}

function numbers(output, state, key) {
  const cut = output.columns < output.width || output.steps.length > MOST_LISTED_STEPS;
  const title = `As the model gets it${output.stages && `, after ${output.stages}`}${cut ? " (its first part)" : ""}`;
  const box = html("div", { class: "numbers" });
  const ontoggle = () => {
    state.opened.set(key, details.open);
    if (details.open && !box.firstChild) box.replaceChildren(numbersTable(output, state.sample));
  };
  const details = html("details", { ontoggle }, html("summary", {}, title), box);
  details.open = state.opened.get(key) ?? Boolean(output.stages);
  if (details.open) ontoggle();
  return details;
}

function lagText(episode, lag) {
  const ms = Number((1000 * Math.abs(lag)).toPrecision(3));
  if (!episode.inSeconds) return "";
  return ms < 0.01 ? "on time" : `${ms} ms ${lag < 0 ? "before" : "after"} the step`;
}

function figure(episode, output, sample, step, part, picture) {
  const at = sample * output.steps.length + step;
  const stream = episode.streams[part.stream];
  const lag = stream.interp === "constant" ? "constant" : lagText(episode, part.stamps[at] - output.targets[at]);
  const lines = [stream.name, joined(`step ${output.steps[step]}`, `row ${part.rows[at]}`, COVERS[part.covers[at]] || lag)];
  const [height, width] = output.frames.size;
  const zoom = width > 300 ? 300 / width : Math.max(Math.floor(224 / Math.max(width, height)), 1);
  const image = { src: `data:image/${output.frames.format};base64,${picture}`, alt: lines.join(", "), class: zoom > 1 ? "enlarged" : "" };
  return html(
    "figure",
    { class: part.covers[at] ? "padding" : "" },
    html("img", { ...image, width: Math.round(width * zoom), height: Math.round(height * zoom) }),
    html("figcaption", {}, lines.join("\n")),
  );
}

function frameRow(episode, output, state) {
  const { samples, steps, range: levels } = output.frames;
  const kept = range(samples.length).filter((i) => samples[i]);
  const sample = nearest(kept, (i) => Math.abs(i - state.sample));
  const isElsewhere = sample !== state.sample;
  const figures = output.parts.map((part, camera) =>
    steps.map((step, i) => figure(episode, output, sample, step, part, samples[sample][i * output.parts.length + camera])),
  );
  const note = joined(
    `values from ${short(levels[0])} to ${short(levels[1])}`,
    output.stages && `after ${output.stages}`,
    output.frames.isStretched
      ? "each drawn from its least value in black to its greatest in white"
      : output.stages.includes("normalize") && "drawn with the normalisation undone",
    output.frames.format === "jpeg" && "compressed for this page",
    steps.length < output.steps.length && `${steps.length} of ${output.steps.length} steps`,
  );
  const onclick = () => state.change({ sample });
  return [
    html("div", { class: isElsewhere ? "frames elsewhere" : "frames" }, figures),
    html("p", { class: "quiet" }, note),
    isElsewhere && html("button", { onclick }, `These are of frame ${episode.frames[sample]}: go there`),
  ];
}

function outputCard(episode, output, state, index) {
  const shape = `${output.dtype} [${["batch", ...output.shape].join(", ")}]`;
  const body = output.frames
    ? frameRow(episode, output, state)
    : output.parts.flatMap((part, i) => partCharts(episode, output, part, state, `${index} ${i}`));
  return html(
    "section",
    { class: "output" },
    html("h2", {}, output.name, html("small", {}, joined(shape, output.hz && `steps at ${output.hz} Hz`))),
    maskStrip(output, state.sample),
    body,
    !output.frames && numbers(output, state, `${index}`),
  );
}
