// Reads the data, and keeps the cards in step with the controls and the address.

const PACKED = new Set(["times", "frames", "values", "targets", "mask", "covers", "rows", "stamps", "range"]);

function unpack(key, value) {
  if (!PACKED.has(key) || typeof value !== "string") return value;
  return new Float64Array(Uint8Array.from(atob(value), (c) => c.charCodeAt(0)).buffer);
}

const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));
const data = JSON.parse(byId("data").textContent, unpack);
const state = { episode: 0, sample: 0, view: "window", opened: new Map(), change };

function samplesWithFrames(episode) {
  const kept = episode.outputs.find((output) => output.frames)?.frames.samples;
  return range(episode.times.length).filter((i) => !kept || kept[i]);
}

function middleSample(episode) {
  return nearest(samplesWithFrames(episode), (i) => Math.abs(i - (episode.times.length - 1) / 2));
}

function draw() {
  const episode = data.episodes[state.episode];
  const marked = samplesWithFrames(episode);
  const time = episode.inSeconds && timeText(episode, episode.times[state.sample]);
  byId("episode").value = String(state.episode);
  byId("view").value = state.view;
  byId("sample").max = String(episode.times.length - 1);
  byId("sample").value = String(state.sample);
  byId("position").textContent = joined(`frame_index ${episode.frames[state.sample]}`, time);
  const marks = marked.length < episode.times.length ? marked : [];
  byId("with-frames").replaceChildren(...marks.map((value) => html("option", { value })));
  const tables = () => Array.from(document.querySelectorAll(".numbers"));
  const scrolled = tables().map((box) => ({ left: box.scrollLeft, top: box.scrollTop }));
  byId("cards").replaceChildren(
    clocksCard(episode, state, Math.max(byId("cards").clientWidth - 34, 300)),
    ...episode.outputs.map((output, i) => outputCard(episode, output, state, i)),
  );
  tables().forEach((box, i) => box.scrollTo(scrolled[i]));
}

function change(changes) {
  Object.assign(state, changes);
  const last = data.episodes[state.episode].times.length - 1;
  state.sample = Math.min(Math.max(state.sample, 0), last);
  draw();
  const episode = data.episodes[state.episode];
  location.replace(`#episode=${episode.index}&frame=${episode.frames[state.sample]}&view=${state.view}`);
}

// The address names a sample, so that it can be passed on with the page.
function readAddress() {
  const asked = new URLSearchParams(location.hash.slice(1));
  state.episode = Math.max(data.episodes.findIndex((each) => String(each.index) === asked.get("episode")), 0);
  const episode = data.episodes[state.episode];
  const distanceOf = (i) => Math.abs(episode.frames[i] - Number(asked.get("frame")));
  state.sample = asked.has("frame") ? nearest(range(episode.times.length), distanceOf) : middleSample(episode);
  state.view = asked.get("view") === "whole" ? "whole" : "window";
}

function start() {
  document.title = `${data.spec} · robocached preview`;
  byId("title").textContent = data.spec;
  byId("summary").textContent =
    `${counted(data.samples, "sample")} from ${counted(data.episodeCount, "episode")}; this page has ` +
    `${data.episodes.length}. Its windows are real batches. The arrow keys go from sample to sample.`;
  fill(byId("warnings"), {}, data.warnings.map((text) => html("li", {}, text)));
  fill(byId("episode"), {}, data.episodes.map((each, value) => html("option", { value }, `${each.index}: ${each.name}`)));
  byId("episode").onchange = () => {
    const episode = Number(byId("episode").value);
    change({ episode, sample: middleSample(data.episodes[episode]) });
  };
  byId("sample").oninput = () => change({ sample: Number(byId("sample").value) });
  byId("view").onchange = () => change({ view: byId("view").value });
  addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    change({ sample: state.sample + step });
  });
  addEventListener("resize", draw);
  readAddress();
  draw();
}

start();
