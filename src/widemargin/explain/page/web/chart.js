"use strict";

const BLUE = "#0072b2", RED = "#d55e00";
const INK = "#1f2933", GREY = "#7b8794", PALE = "#eef1f4";

const extent = (values) => values.reduce(
  ([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
const spaced = (low, high, count) =>
  Array.from({ length: count }, (_, k) => low + (high - low) * k / (count - 1));

/** A cleared canvas with a title, on which one draws in the units of the data. */
class Chart {
  constructor(canvas, title, inset = [44, 26, 10, 36]) {
    const ratio = window.devicePixelRatio;
    const width = canvas.clientWidth, height = canvas.clientHeight;
    canvas.width = width * ratio;
    canvas.height = height * ratio;
    this.pen = canvas.getContext("2d");
    this.pen.scale(ratio, ratio);
    [this.left, this.top] = inset;
    this.width = width - inset[0] - inset[2];
    this.height = height - inset[1] - inset[3];
    this.write(title, this.left, 16, { align: "left", font: "600 13px" });
    this.pen.strokeStyle = "#c3cbd3";
    this.pen.strokeRect(this.left, this.top, this.width, this.height);
  }

  /**
   * Set the ranges and label them. What is drawn from here on is clipped to the frame.
   * An axis with the `units` [slope, offset] shows a value as slope·value + offset.
   * `upMarks`, a list of [value, place], replaces the even marks on the upright axis.
   */
  axes(across, up, acrossName, upName = "", units = [[1, 0], [1, 0]], upMarks = null) {
    const { pen, left, top, width, height } = this;
    this.x = (value) => left + width * (value - across[0]) / (across[1] - across[0]);
    this.y = (value) => top + height * (up[1] - value) / (up[1] - up[0]);
    const faint = { colour: GREY, font: "11px" };
    const marks = (range, [slope, offset], most) =>
      Chart.ticks(range.map((end) => slope * end + offset), most)
        .map((tick) => [tick, (tick - offset) / slope]);
    for (const [tick, place] of marks(across, units[0], Math.min(width / 42, 6))) {
      this.write(Chart.label(tick), this.x(place), top + height + 14, faint);
    }
    for (const [tick, place] of upMarks ?? marks(up, units[1], 5)) {
      this.write(Chart.label(tick), left - 4, this.y(place) + 4, { ...faint, align: "right" });
    }
    this.write(acrossName, left + width / 2, top + height + 30);
    pen.save();
    pen.rotate(-Math.PI / 2);
    this.write(upName, -top - height / 2, 11);
    pen.restore();
    pen.beginPath();
    pen.rect(left, top, width, height);
    pen.clip();
    return this;
  }

  static ticks([low, high], most) {
    const rough = (high - low) / most, unit = 10 ** Math.floor(Math.log10(rough));
    const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough);
    const first = Math.ceil(low / step), count = Math.floor(high / step) - first + 1;
    return Array.from({ length: count }, (_, k) => Number(((first + k) * step).toPrecision(10)));
  }

  static label(tick) {
    const size = Math.abs(tick), isExtreme = size > 0 && (size < 1e-3 || size >= 1e6);
    return (isExtreme ? tick.toExponential() : String(tick)).replace("-", "−");
  }

  /** Text at a place in pixels. */
  write(text, x, y, { colour = INK, align = "center", font = "12px", halo = false } = {}) {
    const { pen } = this;
    Object.assign(pen, { fillStyle: colour, textAlign: align, font: `${font} system-ui, sans-serif` });
    if (halo) {
      Object.assign(pen, { strokeStyle: "white", lineWidth: 4, lineJoin: "round" });
      pen.strokeText(text, x, y);
    }
    pen.fillText(text, x, y);
  }

  /** Each of `paths` is a list of [x, y]. */
  lines(paths, colour, lineWidth, dashes = []) {
    const { pen } = this;
    Object.assign(pen, { strokeStyle: colour, lineWidth, lineJoin: "round" });
    pen.setLineDash(dashes);
    pen.beginPath();
    for (const path of paths) {
      path.forEach(([x, y], k) => pen[k ? "lineTo" : "moveTo"](this.x(x), this.y(y)));
    }
    pen.stroke();
    pen.setLineDash([]);
  }

  upright(x, colour, dashes) {
    const { pen } = this;
    Object.assign(pen, { strokeStyle: colour, lineWidth: 1 });
    pen.setLineDash(dashes);
    pen.beginPath();
    pen.moveTo(this.x(x), this.top);
    pen.lineTo(this.x(x), this.top + this.height);
    pen.stroke();
    pen.setLineDash([]);
  }

  dot([x, y], radius, fill, edge, lineWidth = 1.2) {
    this.mark(this.x(x), this.y(y), radius, fill, edge, lineWidth);
  }

  mark(x, y, radius, fill, edge, lineWidth) {
    const { pen } = this;
    Object.assign(pen, { fillStyle: fill, strokeStyle: edge, lineWidth });
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  }
}
