const element = (id) => document.getElementById(id);
const trace = JSON.parse(element("trace").textContent);
const player = { run: null, plane: null, position: 0, alpha: null, timer: null, width: 0 };

/** Each frame lists the multipliers that it sets, so α is the replay of all frames so far. */
function multipliersAt(run, position) {
  const alpha = new Float64Array(run.y.length);
  for (const { places, values } of run.frames.slice(0, position + 1)) {
    places.forEach((row, k) => { alpha[row] = values[k]; });
  }
  return alpha;
}

/** Draw what the box and the parabola share: `height` over αⱼ − `origin`, L, H, and the move. */
function drawAlongLine(chart, step, height, [left, right], origin = 0) {
  const high = step.high ?? 2 * right;
  const at = (alpha) => [alpha - origin, height(alpha - step.old_alpha_j)];
  chart.lines([spaced(left, right, 80).map(at)], GREY, 1, [4, 3]);
  chart.lines([spaced(Math.max(step.low, left), Math.min(high, right), 80).map(at)], BLUE, 3);
  for (const [name, end, side] of [["L", step.low, -8], ["H", high, 8]]) {
    chart.upright(end - origin, GREY, [2, 3]);
    chart.write(name, chart.x(end - origin) + side, chart.top + 13, { font: "600 12px" });
  }
  if (step.unclipped !== null) chart.dot(at(step.unclipped), 3, GREY, GREY);
  chart.dot(at(step.old_alpha_j), 5, "white", INK);
  chart.dot(at(step.alpha_j), 5, RED, "white");
}

function drawStep(step) {
  const box = new Chart(element("box"), "The box and its line");
  const parabola = new Chart(element("parabola"), "The dual's gain along it");
  if (!step) {
    for (const chart of [box, parabola]) {
      chart.write("no step here", chart.left + chart.width / 2, chart.top + chart.height / 2, { colour: GREY });
    }
    return;
  }
  const [across, up] = step.window, name = `αⱼ (row ${step.j})`;
  box.axes(across, up, name, `αᵢ (row ${step.i})`);
  const width = Math.min(step.C_j ?? Infinity, 2 * across[1]);
  const height = Math.min(step.C_i ?? Infinity, 2 * up[1]);
  box.pen.fillStyle = PALE;
  box.pen.fillRect(box.x(0), box.y(0), box.x(width) - box.x(0), box.y(height) - box.y(0));
  box.lines([[[0, 0], [width, 0], [width, height], [0, height], [0, 0]]], GREY, 1);
  drawAlongLine(box, step, (change) => step.old_alpha_i - step.y_i * step.y_j * change, across);

  const slope = step.y_j * (step.error_i - step.error_j);
  const gain = (change) => change * (slope - step.eta * change / 2);
  const showsTop = step.unclipped !== null && across[0] <= step.unclipped && step.unclipped <= across[1];
  const peak = showsTop ? gain(step.unclipped - step.old_alpha_j) : step.gain;
  // Close up, the values of αⱼ would differ only in their last digits, so its change is shown.
  const range = step.close ?? across, origin = step.close ? step.old_alpha_j : 0;
  const shown = range.map((alpha) => alpha - origin);
  parabola.axes(shown, [-0.6 * peak, 1.4 * peak], step.close ? "change in αⱼ, magnified" : name);
  parabola.lines([shown.map((place) => [place, 0])], GREY, 0.6);
  drawAlongLine(parabola, step, gain, range, origin);
}

function drawObjectives(run, position) {
  const frames = run.frames.slice(1, -1), duals = frames.map((frame) => frame.dual);
  const primals = frames.filter((frame) => frame.primal != null);
  const [lowest, highest] = extent([0, ...duals]);
  const peak = extent([highest, ...primals.map((frame) => frame.primal)])[1];
  // The first primals can dwarf the optimum, so the upper half of the axis is then logarithmic.
  const knee = 2 * highest, isBent = knee > 0 && peak > 2 * knee;
  const place = (value) =>
    (isBent && value > knee ? knee * (1 + Math.log(value / knee) / Math.log(peak / knee)) : value);
  const ticks = isBent ? [...Chart.ticks([0, knee], 3), Number(peak.toPrecision(2))] : null;
  const across = [0, Math.max(frames.length + 0.5, 5)];
  const up = [1.1 * lowest, place(peak) + 0.15 * (place(peak) - lowest || 1)];
  const chart = new Chart(element("objectives"), primals.length ? "Primal and dual" : "The dual");
  chart.axes(across, up, run.unit, "", undefined, ticks?.map((tick) => [tick, place(tick)]));
  if (isBent) {
    chart.lines([across.map((end) => [end, knee])], GREY, 1, [2, 3]);
    chart.write("log scale above", chart.left + chart.width - 6, chart.y(knee) - 4, { colour: GREY, align: "right" });
  }
  for (const [name, colour, line, list] of [["primal", RED, 14, primals], ["dual", BLUE, 28, frames]]) {
    if (!list.length) continue;
    const path = list.map((frame) => [frame.number, place(frame[name])]);
    const past = path.filter(([number]) => number <= position);
    chart.lines([path], `${colour}33`, 1.2);
    chart.lines([past], colour, 1.6);
    if (past.length) chart.dot(past.at(-1), 3, colour, colour);
    chart.write(name, chart.left + chart.width - 6, chart.top + line, { colour, align: "right", halo: true });
  }
}

function drawMultipliers(run, alpha, frame) {
  const chart = new Chart(element("multipliers"), "The multipliers α");
  const left = run.rows[0] - 1, right = run.rows.at(-1) + 1;
  chart.axes([left, right], [0, 1.08 * run.largest], "row");
  const width = Math.max(1, Math.min(14, 0.75 * chart.width / (right - left)));
  run.colours.forEach((colour, side) => {
    const own = [...alpha.keys()].filter((k) => +(run.y[k] > 0) === side);
    chart.lines(own.map((k) => [[run.rows[k], 0], [run.rows[k], alpha[k]]]), colour, width);
  });
  frame.pair?.forEach((k) => chart.dot([run.rows[k], alpha[k]], 4, RED, "white"));
}

function show(wanted) {
  const { run } = player, last = run.frames.length - 1;
  const position = player.position = Math.max(0, Math.min(wanted, last));
  const frame = run.frames[position], alpha = player.alpha = multipliersAt(run, position);
  element("position").value = position;
  element("counter").textContent = position === last ? trace.end : `${run.unit} ${position} of ${last - 1}`;
  element("working").textContent = frame.text;
  // A button that was really disabled would lose the focus.
  element("first").ariaDisabled = element("back").ariaDisabled = position === 0;
  element("last").ariaDisabled = element("forward").ariaDisabled = position === last;
  if (position === last) pause();
  player.plane?.draw(alpha, frame);
  if (run.unit === "step") drawStep(frame.step);
  drawObjectives(run, position);
  drawMultipliers(run, alpha, frame);
}

function pause() {
  clearInterval(player.timer);
  player.timer = null;
  element("play").textContent = "Play";
}

function play() {
  const count = player.run.frames.length;
  if (player.position === count - 1) show(0);
  // A short run goes slowly enough to read, and a long one still ends within a minute.
  player.timer = setInterval(() => show(player.position + 1), Math.max(50, Math.min(800, 30000 / count)));
  element("play").textContent = "Pause";
}

function goTo(position) {
  pause();
  show(position);
}

/** Give the working the height of its tallest frame, so that nothing moves between steps. */
function reserveWorking() {
  const working = element("working");
  const blocks = player.run.frames.map(({ text }) => Object.assign(document.createElement("div"), { textContent: text }));
  working.replaceChildren(...blocks);
  const tallest = extent(blocks.map((block) => block.getBoundingClientRect().height))[1];
  working.style.minHeight = `${Math.ceil(tallest)}px`;
}

function fitToWindow() {
  player.width = element("deck").clientWidth;
  reserveWorking();
  player.plane = player.run.points && new Plane(element("plane"), player.run, trace);
}

function load(number) {
  const run = player.run = trace.runs[number];
  run.largest = extent(run.frames.flatMap((frame) => frame.values))[1] || 1;
  element("plane").hidden = !run.points;
  element("box").hidden = element("parabola").hidden = run.unit !== "step";
  element("sides").hidden = !run.labels.length;
  element("sides").textContent = `y = +1 is the class “${run.labels[1]}”, and y = −1 is “${run.labels[0]}”.`;
  [...element("progress").children].forEach((figure, k) => { figure.hidden = k !== number; });
  element("position").max = run.frames.length - 1;
  fitToWindow();
  goTo(1);
}

const moves = {
  first: () => goTo(0),
  back: () => goTo(player.position - 1),
  forward: () => goTo(player.position + 1),
  last: () => goTo(Infinity),
};
for (const [id, move] of Object.entries(moves)) element(id).onclick = move;
element("play").onclick = () => (player.timer ? pause() : play());
element("position").oninput = (event) => goTo(Number(event.target.value));
element("run").append(...trace.runs.map((run) => new Option(run.title)));
element("run").hidden = trace.runs.length < 2;
element("run").onchange = (event) => load(event.target.selectedIndex);
window.onresize = () => {
  // A phone's height changes as it scrolls.
  if (player.width !== element("deck").clientWidth) fitToWindow();
  show(player.position);
};
element("deck").onkeydown = (event) => {
  const move = { ArrowLeft: moves.back, ArrowRight: moves.forward }[event.key];
  // The slider and the menu answer to the arrows themselves, and Alt with an arrow is the browser's.
  if (move && !event.altKey && !event.metaKey && !event.target.matches("input, select")) move();
};
load(0);
