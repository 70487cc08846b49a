// Elements and wording. Text only ever becomes a text node, so no name can become markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(2)) if (child) element.append(child);
  return element;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  const namespace = document.querySelector("svg").namespaceURI;
  return fill(document.createElementNS(namespace, tag), attributes, children);
}

function range(count) {
  return Array.from({ length: count }, (_, i) => i);
}

function short(value, digits = 4) {
  if (!Number.isFinite(value) || Number.isInteger(value)) return String(value);
  const rounded = Number(value.toPrecision(digits));
  return Math.abs(rounded) < 1e-3 ? rounded.toExponential() : String(rounded);
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function timeText(episode, time) {
  return episode.inSeconds ? `${Number(time.toFixed(4))} s` : `row ${short(time)}`;
}

// Ignores what is not finite.
function extent(values) {
  let least = Infinity;
  let most = -Infinity;
  for (const value of values) {
    if (!Number.isFinite(value)) continue;
    least = Math.min(least, value);
    most = Math.max(most, value);
  }
  return [least, most];
}

function nearest(places, distanceOf) {
  return places.reduce((best, place) => (distanceOf(place) < distanceOf(best) ? place : best));
}
