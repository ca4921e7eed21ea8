// A plot over time. A series' value is undefined where nothing is known, and its line breaks there.

const mostColumns = 600;

function shape(classes, d) {
  const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
  path.setAttribute("class", classes);
  path.setAttribute("d", d);
  return path;
}

// roundUp gives the top of an axis: a round number of some power of step.
function roundUp(value, step) {
  const unit = step ** Math.floor(Math.log(value) / Math.log(step));
  const power = unit * 10 ** Math.floor(Math.log10(value / unit));
  return power * [1, 1.5, 2, 3, 4, 5, 6, 8, 10].find(factor => factor * power >= value * 0.9999);
}

// trace draws columns of {x, low, high} as a line, and the area under it.
function trace(columns, tone, filled) {
  const runs = [[]];
  for (const column of columns) {
    if (column.high === undefined) runs.push([]);
    else runs.at(-1).push(column);
  }
  const along = (run, edge) => run.map(column => `${column.x.toFixed(2)} ${column[edge].toFixed(2)}`).join("L");
  const each = draw => runs.filter(run => run.length).map(draw).join("");
  const line = shape(tone, each(run => `M${along(run, "high")}h0`));
  return filled ? [shape("area " + tone, each(run => `M${along(run, "high")}L${along(run.toReversed(), "low")}z`)), line] : [line];
}

// plot takes what to draw, and a span {from, to, cursor, marks, label} that all plots share.
function plot({ title, points, series, format, figure, stacked, top, step = 10, least }, span) {
  const stride = Math.ceil(points.length / mostColumns);
  const drawn = points.filter((point, i) => point.t >= span.from && (points.length - 1 - i) % stride === 0);
  const floors = drawn.map(() => 0);
  const bands = series.map(({ value }) => drawn.map((point, i) => {
    const low = floors[i], amount = value(point);
    if (stacked) floors[i] += amount ?? 0;
    return { t: point.t, low, high: amount === undefined ? undefined : low + amount };
  }));
  top ??= roundUp(bands.flat().reduce((most, band) => Math.max(most, band.high ?? 0), least), step);

  const x = t => 100 * (t - span.from) / (span.to - span.from), y = value => value === undefined ? value : 100 - 100 * value / top;
  const upright = t => `M${x(t).toFixed(2)} 0V100`;
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  for (const [name, value] of Object.entries({ viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": `${title} over time` })) {
    svg.setAttribute(name, value);
  }
  svg.append(
    shape("rule", "M0 0H100M0 50H100M0 100H100"),
    ...bands.map((band, i) => trace(band.map(b => ({ x: x(b.t), low: y(b.low), high: y(b.high) })), series[i].tone, stacked || i === 0)).toReversed().flat(),
    shape("mark failover", span.marks.filter(t => t >= span.from).map(upright).join("")),
    shape("cursor", span.cursor === undefined ? "" : upright(span.cursor)));

  const [number, note] = figure(points.findLast(point => point.t <= (span.cursor ?? span.to)) ?? points[0] ?? {});
  const named = series.filter(one => one.name);
  return el("div.panel.plot",
    el("div.row", el("h2", title), el("div.legend", named.length <= 4 && named.map(one => el("small." + one.tone, el("i.dot"), one.name)))),
    el("div.figure", number ?? "–", el("small", note)),
    el("div.field", svg, el("small", format(top))),
    el("div.row.axis", el("small", span.label(span.from)), el("small", span.label(span.to))));
}

// onPointing calls back with how far across a plot the pointer is, from 0 to 1, or with undefined.
function onPointing(callback) {
  for (const type of ["pointermove", "pointerdown"]) {
    byId("plots").addEventListener(type, event => {
      const box = event.target.closest(".field")?.getBoundingClientRect();
      callback(box && Math.min(1, Math.max(0, (event.clientX - box.left) / box.width)));
    });
  }
  byId("plots").addEventListener("pointerleave", () => callback(undefined));
}

