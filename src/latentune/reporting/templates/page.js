// Users' text is only ever appended as text, never parsed as HTML.
"use strict";
const contents = JSON.parse(document.getElementById("contents").textContent);
const tip = document.getElementById("tip");
const MOST_NAMES_ON_A_MAP = 20;
const RAMP = ["#440154", "#3b528b", "#21918c", "#5ec962", "#e8d21d"];

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function picture(number, description = "") {
  const image = new Image();
  image.onload = () => image.classList.toggle("coarse", image.naturalWidth <= 16);
  return Object.assign(image, { src: contents.pictures[number], alt: description });
}

const percent = (share) => `${Math.round(100 * share)}%`;
const modelOf = (node) => Number(node.closest("[data-model]").dataset.model);

// The tip

function showTip(number, model, event) {
  const item = contents.items[number], guess = contents.guesses[model][number];
  tip.replaceChildren(element("div", "", element("b", "", item.id)));
  if ("picture" in item) tip.prepend(picture(item.picture));
  if (item.label) tip.append(element("div", "", `Label: ${item.label}`));
  if (guess) tip.append(element("div", "", `Predicted: ${guess[0]} (${percent(guess[1])})`));
  if (contents.cells) {
    tip.append(element("h5", "", "Most unusual values"));
    for (const pair of contents.cells[number]) tip.append(element("div", "moved", ...pair.map((text) => element("span", "", text))));
  }
  tip.hidden = false;
  const place = (at, size, room) => `${Math.max(0, at + 16 + size > room ? at - 16 - size : at + 16)}px`;
  const moveToPointer = () => {
    tip.style.left = place(event.clientX, tip.offsetWidth, document.documentElement.clientWidth);
    tip.style.top = place(event.clientY, tip.offsetHeight, innerHeight);
  };
  moveToPointer();
  tip.querySelector("img")?.addEventListener("load", moveToPointer);
}

/** A finger has no hover, so it counts from when it touches until it touches something else. */
function onPointing(node, point, leave) {
  node.onpointermove = node.onpointerdown = point;
  node.onpointerleave = (event) => event.pointerType === "touch" || leave();
}

const hideTip = () => (tip.hidden = true);
addEventListener("scroll", hideTip);
addEventListener("pointerdown", hideTip, true);

// Items

function fillTile(tile, number, model, withGuess) {
  const item = contents.items[number], guess = withGuess && contents.guesses[model][number];
  tile.append("picture" in item ? picture(item.picture, item.id) : element("b", "", item.id));
  tile.classList.toggle("text", !("picture" in item));
  if (guess) tile.append(percent(guess[1]));
  if (guess && item.label && item.label !== guess[0]) tile.classList.add("wrong");
  onPointing(tile, (event) => showTip(number, model, event), hideTip);
  return tile;
}

for (const tile of document.querySelectorAll(".tile")) {
  fillTile(tile, Number(tile.dataset.item), modelOf(tile), true);
}

// Axes

function movedColumn(column, stop) {
  const ends = element("small", "", ` ${column.values[0]} → ${column.values.at(-1)}`);
  const row = element("div", "moved", element("span", "", column.name, ends), element("b", "", column.values[stop]));
  if (column.shares.length) row.appendChild(element("span", "bar")).style.setProperty("--share", percent(column.shares[stop]));
  return row;
}

for (const card of document.querySelectorAll(".axis")) {
  const model = modelOf(card), axis = contents.axes[model][card.dataset.axis];
  const [slider, now, output] = ["input", ".now", "output"].map((part) => card.querySelector(part));
  const shownAt = (stop) =>
    axis.pictures?.[stop].map((number) => picture(number)) ??
    axis.items?.[stop].map((number) => fillTile(element("span", "tile"), number, model, false)) ??
    axis.columns.map((column) => movedColumn(column, stop));
  const update = () => {
    const stop = slider.valueAsNumber;
    now.replaceChildren(...shownAt(stop));
    output.value = `at ${axis.stops[stop]}`;
    for (const strip of card.querySelectorAll(".strip")) {
      [...strip.children].forEach((image, place) => image.classList.toggle("current", place === stop));
    }
  };
  now.classList.toggle("text", "columns" in axis);
  const decoded = axis.pictures?.map(([first]) => first), real = axis.items?.map(([first]) => contents.items[first].picture);
  for (const numbers of [decoded, real].filter((each) => each?.[0] !== undefined)) {
    const images = numbers.map((number) => picture(number));
    images.forEach((image, stop) => (image.onclick = () => { slider.value = stop; update(); }));
    card.append(element("div", "strip", ...images));
  }
  slider.oninput = update;
  update();
}

// Maps

function rampColour(share) {
  const at = Math.min(share, 0.999) * (RAMP.length - 1), below = Math.floor(at);
  const channel = (colour, start) => parseInt(colour.slice(start, start + 2), 16);
  const mixed = [1, 3, 5].map((start) => channel(RAMP[below], start) * (below + 1 - at) + channel(RAMP[below + 1], start) * (at - below));
  return `rgb(${mixed.map(Math.round)})`;
}

const middleOf = (points) => [0, 1].map((side) => points.map((point) => point[side]).sort((a, b) => a - b)[points.length >> 1]);

/** Each above its class's middle, unless another is in the way. */
function writeNames(context, names) {
  context.save();
  Object.assign(context, { font: "600 12px system-ui", textAlign: "center", lineWidth: 4, lineJoin: "round", strokeStyle: "#fff", fillStyle: "#1d2330" });
  const taken = [], room = context.canvas.clientWidth;
  for (const [name, [middle, below]] of names) {
    const text = name.length > 20 ? `…${name.slice(-19)}` : name, half = context.measureText(text).width / 2 + 2;
    const x = Math.min(Math.max(middle, half), room - half), y = Math.max(below - 14, 12);
    if (taken.some(([u, v, other]) => Math.abs(u - x) < half + other && Math.abs(v - y) < 13)) continue;
    taken.push([x, y, half]);
    context.strokeText(text, x, y);
    context.fillText(text, x, y);
  }
  context.restore();
}

const maps = [...document.querySelectorAll(".map")].map((node) => {
  const model = modelOf(node), map = contents.maps[model];
  const [canvas, select, legend] = ["canvas", "select", ".legend"].map((part) => node.querySelector(part));
  const isGuess = (place) => Boolean(contents.guesses[model][map.items[place]]) && !contents.items[map.items[place]].label;
  const hasGuesses = map.items.some((_, place) => isGuess(place));
  const pixelsOf = (place) => map.points[place].map((share) => (0.04 + 0.92 * share) * canvas.clientWidth);
  let colours = map.items.map(() => "#5577b8"), isDimmed = () => false, names = [];

  function draw(pointedAt = -1) {
    const context = canvas.getContext("2d"), radius = (map.items.length > 500 ? 2.2 : 3.6) * Math.sqrt(canvas.clientWidth / 400);
    canvas.width = canvas.height = canvas.clientWidth * devicePixelRatio;
    context.scale(devicePixelRatio, devicePixelRatio);
    const dot = (place, size, ringed) => {
      context.globalAlpha = isDimmed(place) ? 0.08 : ringed ? 1 : 0.75;
      context.fillStyle = colours[place];
      context.beginPath();
      context.arc(...pixelsOf(place), size, 0, 2 * Math.PI);
      context.fill();
      if (ringed) context.stroke();
    };
    map.items.forEach((_, place) => dot(place, radius, false));
    if (hasGuesses) map.items.forEach((_, place) => isGuess(place) || dot(place, 1.5 * radius, true));
    context.globalAlpha = 1;
    if (names.length) writeNames(context, names.map(([name, places]) => [name, middleOf(places.map(pixelsOf))]));
    if (pointedAt >= 0) dot(pointedAt, 2.6 * radius, true);
  }

  function colourBy({ values, legend: classes }) {
    const placesOf = (value) => [...values.keys()].filter((place) => values[place] === value);
    names = classes?.length <= MOST_NAMES_ON_A_MAP ? classes.map(([name], value) => [name, placesOf(value)]) : [];
    if (classes) {
      colours = values.map((value) => classes[value][1]);
      legend.replaceChildren(...classes.map(([name, colour], value) => {
        const button = element("button", "", element("i", ""), name);
        button.firstChild.style.background = colour;
        button.onpointerenter = button.onfocus = () => { isDimmed = (place) => values[place] !== value; draw(); };
        button.onpointerleave = button.onblur = () => { isDimmed = () => false; draw(); };
        return button;
      }));
    } else {
      const low = Math.min(...values), high = Math.max(...values), ramp = element("span", "ramp");
      colours = values.map((value) => rampColour((value - low) / (high - low || 1)));
      ramp.style.background = `linear-gradient(90deg, ${RAMP})`;
      legend.replaceChildren(`${Number(low.toPrecision(3))}`, ramp, `${Number(high.toPrecision(3))}`);
    }
    draw();
  }

  // Compared maps show the same items, so pointing at one marks it on both.
  const pointAt = (place) => maps.forEach((each) => each.draw(place));
  const leave = () => { hideTip(); pointAt(-1); };
  onPointing(canvas, (event) => {
    const distances = map.items.map((_, place) => {
      const [x, y] = pixelsOf(place);
      return Math.hypot(x - event.offsetX, y - event.offsetY);
    });
    const nearest = distances.indexOf(Math.min(...distances));
    if (distances[nearest] > 24) return leave();
    showTip(map.items[nearest], model, event);
    pointAt(nearest);
  }, leave);

  select.append(...map.colourings.map((colouring) => new Option(colouring.name)));
  select.parentNode.hidden = map.colourings.length < 2;
  select.onchange = () => maps.forEach((each) => each.choose(select.selectedOptions[0].text));
  if (map.colourings.length) colourBy(map.colourings[0]);
  new ResizeObserver(() => draw()).observe(node);

  function choose(name) {
    const place = [...select.options].findIndex((option) => option.text === name);
    if (place >= 0) colourBy(map.colourings[(select.selectedIndex = place)]);
  }
  return { draw, choose };
});
