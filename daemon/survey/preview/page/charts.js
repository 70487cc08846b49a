// The timeline of an episode, and the chart of one column.

const COVERS = ["", "padding, in a gap", "padding, outside the stream"];

/** @type {(domain: number[], pixels: number[]) => (value: number) => number} */
function scale([from, to], [start, end]) {
  return (value) => start + ((value - from) / (to - from)) * (end - start);
}

// Round numbers between the two.
/** @type {(span: number[], wanted: number, least?: number) => number[]} */
function ticks([from, to], wanted, least = 0) {
  const power = 10 ** Math.floor(Math.log10((to - from) / wanted));
  const round = [1, 2, 5, 10].map((x) => x * power).find((x) => (to - from) / x <= wanted);
  const step = Math.max(round, least);
  const first = Math.ceil(from / step);
  const count = Math.min(Math.max(Math.floor(to / step) - first + 1, 0), 2 * wanted) || 0;
  return range(count).map((i) => Number(((first + i) * step).toPrecision(14)));
}

/** @type {(span: number[], share: number, least: number) => number[]} */
function widen([from, to], share, least) {
  const margin = Math.max((to - from) * share, least);
  return [from - margin, to + margin];
}

function path(points, kind, command) {
  const commands = points.map(([x, y], i) => command(`${x.toFixed(1)} ${y.toFixed(1)}`, i));
  return svg("path", { class: kind, d: commands.join("") });
}

/** @type {(x, span, times: number[], heights: number[], kind, title?) => Element | false} */
function band(x, span, [from, to], [top, bottom], kind, title = "") {
  const left = x(Math.max(from, span[0]));
  const width = x(Math.min(to, span[1])) - left;
  const box = { class: kind, x: left, y: top, width: Math.max(width, 1.5), height: bottom - top };
  return width >= 0 && svg("rect", box, title && svg("title", {}, title));
}

// Where a stream has no rows.
function shading(episode, stream, x, span, heights) {
  if (stream.interp === "constant") return [];
  const gaps = stream.gaps.map((gap) => {
    const title = `no row for ${timeText(episode, gap.end - gap.start)}`;
    const kind = gap.isPadding ? "gap padding" : "gap";
    return band(x, span, [gap.start, gap.end], heights, kind, title);
  });
  const before = stream.start > span[0] && band(x, span, [-Infinity, stream.start], heights, "outside");
  const after = stream.end < span[1] && band(x, span, [stream.end, Infinity], heights, "outside");
  return [before, after, ...gaps];
}

// With an `origin`, times are told from there.
function timeAxis(episode, x, span, [top, bottom], wanted, origin = null) {
  const shifted = span.map((time) => time - (origin ?? 0));
  return ticks(shifted, wanted, episode.inSeconds ? 0 : 1).flatMap((tick) => {
    const at = x(tick + (origin ?? 0));
    const text = `${origin !== null && tick > 0 ? "+" : ""}${tick}${episode.inSeconds ? " s" : ""}`;
    return [
      svg("path", { class: "grid", d: `M${at} ${top}V${bottom}` }),
      svg("text", { x: at, y: bottom + 13, "text-anchor": "middle" }, text),
    ];
  });
}

function targetsOf(output, sample) {
  return output.targets.subarray(sample * output.steps.length, (sample + 1) * output.steps.length);
}

function wholeSpan(episode) {
  const timed = episode.streams.filter((stream) => stream.interp !== "constant");
  const ends = timed.flatMap((stream) => [stream.start, stream.end]);
  return widen(extent([...ends, ...episode.times]), 0.015, ends[0] === ends[1] ? 0.5 : 0);
}

function windowSpan(episode, output, stream, sample) {
  const span = extent([...targetsOf(output, sample), episode.times[sample]]);
  const rows = output.steps.length > 1 ? 2.5 : 6.5;
  return widen(span, 0.12, rows * stream.step);
}

function timeline(episode, sample, width, choose) {
  const longest = Math.max(8, ...episode.streams.map((stream) => stream.name.length));
  const [left, pitch] = [Math.min(6.6 * longest + 20, width / 3), 24];
  const lanes = episode.streams.filter((stream) => stream.interp !== "constant");
  const bottom = pitch * (lanes.length + 1);
  const span = wholeSpan(episode);
  const x = scale(span, [left, width - 12]);
  // Thinned rows would look like gaps, so they become a bar.
  const lane = (i, name, times, isWhole, extras) => {
    const room = Math.floor(left / 6.6);
    const label = name.length > room ? `…${name.slice(1 - room)}` : name;
    const marks = Array.from(times, (time) => [x(time), pitch * i + 7]);
    return svg(
      "g",
      {},
      svg("text", { class: "name", x: 0, y: pitch * i + 16 }, label, svg("title", {}, name)),
      isWhole
        ? path(marks, "ticks", (point) => `M${point}v10`)
        : band(x, span, extent(times), [pitch * i + 10, pitch * i + 14], "bar"),
      extras,
    );
  };
  const streamLane = (stream, i) => {
    const heights = [pitch * i + 2, pitch * (i + 1) - 2];
    const reaches = episode.outputs
      .filter((output) => output.parts.some((part) => episode.streams[part.stream] === stream))
      .map((output) => extent(targetsOf(output, sample)))
      .map((reach) => band(x, span, reach, heights, "reach"));
    const extras = [...shading(episode, stream, x, span, heights), ...reaches];
    return lane(i, stream.name, stream.times, stream.times.length === stream.rows, extras);
  };
  const onclick = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    const at = ((event.clientX - box.left) * width) / box.width;
    choose(nearest(range(episode.times.length), (i) => Math.abs(x(episode.times[i]) - at)));
  };
  return svg(
    "svg",
    { class: "timeline", viewBox: `0 0 ${width} ${bottom + 18}`, onclick },
    timeAxis(episode, x, span, [0, bottom], width / 110),
    lanes.map(streamLane),
    lane(lanes.length, "anchors", episode.times, episode.times.length === episode.samples, []),
    svg("path", { class: "anchor", d: `M${x(episode.times[sample])} 0V${bottom}` }),
  );
}

function pointsOf(output, part, stream, column, sample) {
  return output.steps.map((step, i) => {
    const at = sample * output.steps.length + i;
    const value = part.values[at * stream.labels.length + column];
    return { step, time: output.targets[at], value, cover: part.covers[at] };
  });
}

// A line that breaks at NaN.
function curve(points, x, y, kind = "curve") {
  let pen = "M";
  const commands = points.map(({ time, value }) => {
    const command = Number.isFinite(value) ? `${pen}${x(time).toFixed(1)} ${y(value).toFixed(1)}` : "";
    pen = command ? "L" : "M";
    return command;
  });
  return svg("path", { class: kind, d: commands.join("") });
}

// Linear steps lie on the line from row to row, which ends wherever rows are lacking.
function rowLine(stream, rows, x, y) {
  const isApart = (i) => i > 0 && rows[i].time - rows[i - 1].time > data.gapSteps * stream.step;
  const points = rows.flatMap((row, i) => (isApart(i) ? [{ value: NaN }, row] : [row]));
  return curve(points, x, y, "between");
}

function ring(episode, point, x, y, r, kind) {
  const told = `step ${point.step} at ${timeText(episode, point.time)}: ${short(point.value, 7)}`;
  const circle = { class: `step ${kind} ${point.cover ? "padding" : ""}`, cx: x(point.time), cy: y(point.value), r };
  const title = svg("title", {}, [told, COVERS[point.cover]].filter(Boolean).join("; "));
  return Number.isFinite(point.value) && svg("circle", circle, title);
}

function chart(episode, output, part, column, { sample, view }) {
  const [left, right, top, bottom] = [50, 392, 18, 118];
  const stream = episode.streams[part.stream];
  const anchor = episode.times[sample];
  const span = view === "whole" ? wholeSpan(episode) : windowSpan(episode, output, stream, sample);
  const inside = ({ time }) => time >= span[0] && time <= span[1];
  const rows = Array.from(stream.times, (time, i) => ({
    time: stream.interp === "constant" ? anchor : time,
    value: stream.values[i * stream.labels.length + column],
  })).filter(inside);
  const own = pointsOf(output, part, stream, column, sample).filter(inside);
  own.sort((a, b) => a.time - b.time);
  // One step of every sample traces the stream through the episode.
  const central = nearest(range(output.steps.length), (i) => Math.abs(output.steps[i]));
  const traced = view === "whole" || output.steps.length === 1 ? range(episode.times.length) : [];
  const others = traced.map((i) => pointsOf(output, part, stream, column, i)[central]).filter(inside);
  const isJoined = episode.times.length === episode.samples;

  const values = [...rows, ...own, ...others].map((point) => point.value);
  const [least, most] = extent(values);
  // Rounding in the last digits must not fill the chart.
  const isFlat = most - least <= 1e-12 * Math.max(Math.abs(most), 1);
  const margin = isFlat ? Math.max(Math.abs(most) / 10, 0.1) : 0;
  const heights = least <= most ? widen([least, most], 0.1, margin) : [0, 1];
  const [x, y] = [scale(span, [left, right]), scale(heights, [bottom, top])];
  const dots = rows.filter((row) => Number.isFinite(row.value)).map((row) => [x(row.time), y(row.value)]);
  const radius = view === "whole" || own.length > 40 ? 2.4 : 4;
  const levels = ticks(heights, 4).map((tick) =>
    svg("text", { x: left - 5, y: y(tick) + 3.5, "text-anchor": "end" }, short(tick, 5)),
  );
  const lost = own.some((point) => !Number.isFinite(point.value)) ? "in the window" : "nearby";
  return svg(
    "svg",
    { class: "chart", viewBox: "0 0 400 138", role: "img", "aria-label": stream.labels[column] },
    svg("text", { class: "name", x: left, y: 12 }, stream.labels[column]),
    !values.every(Number.isFinite) &&
      svg("text", { class: "alarm", x: right, y: 12, "text-anchor": "end" }, `NaN or infinity ${lost}`),
    shading(episode, stream, x, span, [top, bottom]),
    timeAxis(episode, x, span, [top, bottom], 6, view === "whole" ? null : anchor),
    levels,
    svg("rect", { class: "grid", x: left, y: top, width: right - left, height: bottom - top }),
    svg("path", { class: "anchor", d: `M${x(anchor)} ${top}V${bottom}` }),
    view !== "whole" && stream.isLinear[column] && rowLine(stream, rows, x, y),
    isJoined && curve(others, x, y),
    (!isJoined || view !== "whole") && others.map((point) => ring(episode, point, x, y, radius, "other")),
    curve(own, x, y),
    path(dots, dots.length > 100 ? "source dense" : "source", (point) => `M${point}h0`),
    own.map((point) => ring(episode, point, x, y, radius, "own")),
  );
}
