const dot = (x, z) => x[0] * z[0] + x[1] * z[1];
const ratio = (top, bottom) => (bottom > 0 ? top / bottom : 0);
const decay = (term) => ({ gamma }) => (x, z) => Math.exp(-gamma * (term(x[0], z[0]) + term(x[1], z[1])));
const KERNELS = {
  linear: () => dot,
  poly: ({ gamma, coef0, degree }) => (x, z) => (gamma * dot(x, z) + coef0) ** degree,
  sigmoid: ({ gamma, coef0 }) => (x, z) => Math.tanh(gamma * dot(x, z) + coef0),
  rbf: decay((x, z) => (x - z) ** 2),
  laplacian: decay((x, z) => Math.abs(x - z)),
  // The grid's edge may be negative, where this kernel is not defined.
  chi2: decay((x, z) => ratio((x - Math.max(z, 0)) ** 2, x + Math.max(z, 0))),
  cosine: () => (x, z) => ratio(dot(x, z), Math.sqrt(dot(x, x) * dot(z, z))),
  tanimoto: () => (x, z) => ratio(dot(x, z), dot(x, x) + dot(z, z) - dot(x, z)),
};

/** Two-column data under the decision function of any α. */
class Plane {
  static SIDE = 90;

  constructor(canvas, run, { kernel, names, units }) {
    Object.assign(this, { canvas, run, names, units, kernel: KERNELS[kernel.name](kernel) });
    const ranges = [0, 1].map((axis) => extent(run.points.map((point) => point[axis])));
    const spans = ranges.map(([low, high]) => 1.2 * (high - low) || 2);
    // Equal scales let the margin be judged by eye, but only if the columns are alike.
    const shape = (canvas.clientWidth - 54) / (canvas.clientHeight - 62);
    if (Math.abs(Math.log(spans[0] / spans[1])) < 1) {
      spans[0] = Math.max(spans[0], spans[1] * shape);
      spans[1] = spans[0] / shape;
    }
    this.ranges = ranges.map(([low, high], axis) =>
      [(low + high - spans[axis]) / 2, (low + high + spans[axis]) / 2]);
    const [across, up] = this.ranges.map(([low, high]) => spaced(low, high, Plane.SIDE));
    // The grid, from its top row down, and then the rows themselves.
    this.places = [...up.reverse().flatMap((y) => across.map((x) => [x, y])), ...run.points];
    this.sums = new Float64Array(this.places.length);
    this.alpha = new Float64Array(run.y.length);
  }

  /** Bring Σ αyK up to date. Only the multipliers that changed cost anything. */
  moveTo(alpha) {
    if (alpha.every((value) => value === 0)) {
      this.sums.fill(0);
      this.alpha.fill(0);
    }
    this.run.points.forEach((point, row) => {
      const change = (alpha[row] - this.alpha[row]) * this.run.y[row];
      if (change) this.places.forEach((place, k) => { this.sums[k] += change * this.kernel(point, place); });
    });
    this.alpha.set(alpha);
  }

  /** A round has no b of its own: take the middle of the interval that KKT leaves for it. */
  intercept() {
    let highest = -Infinity, lowest = Infinity;
    this.run.y.forEach((y, row) => {
      const r = y - this.sums[Plane.SIDE ** 2 + row];
      const grows = this.alpha[row] < (this.run.C[row] ?? Infinity), shrinks = this.alpha[row] > 0;
      if (y > 0 ? grows : shrinks) highest = Math.max(highest, r);
      if (y > 0 ? shrinks : grows) lowest = Math.min(lowest, r);
    });
    return (highest + lowest) / 2;
  }

  /** Marching squares: the pieces of the curve f = level. */
  contour(f, level) {
    const side = Plane.SIDE, pieces = [];
    for (let k = 0; k < side * (side - 1); k++) {
      if (k % side === side - 1) continue;
      const corners = [k, k + 1, k + side + 1, k + side], crossings = [];
      corners.forEach((from, turn) => {
        const to = corners[(turn + 1) % 4];
        if (f[from] > level === f[to] > level) return;
        const share = (level - f[from]) / (f[to] - f[from]);
        crossings.push(this.places[from].map((start, axis) => start + share * (this.places[to][axis] - start)));
      });
      while (crossings.length) pieces.push(crossings.splice(0, 2));
    }
    return pieces;
  }

  shade(chart, f) {
    const side = Plane.SIDE, image = new ImageData(side, side);
    const channels = this.run.colours.map((hex) => hex.match(/\w\w/g).map((part) => parseInt(part, 16)));
    for (let k = 0; k < side * side; k++) {
      image.data.set([...channels[+(f[k] > 0)], 50 * Math.min(Math.abs(f[k]), 1)], 4 * k);
    }
    const tile = Object.assign(document.createElement("canvas"), { width: side, height: side });
    tile.getContext("2d").putImageData(image, 0, 0);
    chart.pen.drawImage(tile, 0.5, 0.5, side - 1, side - 1, chart.left, chart.top, chart.width, chart.height);
  }

  draw(alpha, frame) {
    this.moveTo(alpha);
    const b = frame.b ?? this.intercept(), { run } = this;
    const f = this.f = this.sums.map((sum) => sum + b);
    const chart = new Chart(this.canvas, "Boundary, margins and support vectors");
    chart.axes(...this.ranges, ...this.names, this.units);
    this.shade(chart, f);
    chart.lines([...this.contour(f, -1), ...this.contour(f, 1)], GREY, 1.1);
    chart.lines(this.contour(f, 0), INK, 2.2);

    const radius = Math.max(1.8, Math.min(5, 42 / Math.sqrt(run.y.length)));
    run.points.forEach((point, row) => {
      chart.dot(point, radius, run.colours[+(run.y[row] > 0)], "white", 0.8);
      if (alpha[row] > 0) chart.dot(point, radius + 2.6, "transparent", INK, radius / 4);
    });
    if (frame.pair) chart.lines([frame.pair.map((row) => run.points[row])], RED, 1.5, [4, 3]);
    frame.pair?.forEach((row, k) => {
      const [x, y] = run.points[row];
      chart.dot([x, y], radius + 6, "transparent", RED, 2.5);
      // Each name points away from the other row, so that close rows do not share a label's place.
      const [otherX, otherY] = run.points[frame.pair[1 - k]];
      const angle = Math.atan2(chart.y(y) - chart.y(otherY), chart.x(x) - chart.x(otherX) || k - 0.5);
      const style = { colour: RED, font: "italic 700 18px", halo: true };
      chart.write("ij"[k], chart.x(x) + 24 * Math.cos(angle), chart.y(y) + 24 * Math.sin(angle) + 6, style);
    });
    run.labels.forEach((label, k) => {
      const y = chart.top + chart.height - 30 + 17 * k;
      chart.mark(chart.left + 14, y, 4.5, run.colours[k], "white", 0.8);
      chart.write(`${label} (y = ${k ? "+" : "−"}1)`, chart.left + 24, y + 4, { align: "left", halo: true });
    });
  }
}
