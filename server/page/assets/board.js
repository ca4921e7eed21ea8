// What the live page and a drill's report both draw over time.

// pointOf keeps what the plots need of a frame.
function pointOf(frame) {
  const total = name => sum(frame.shards, shard => rateOf(frame, shard, name));
  const holders = frame.serving.map(holderOf).filter(Boolean), hits = total("hits"), lookups = hits + total("misses");
  const point = { t: Date.parse(frame.at), median: frame.median, tail: frame.tail, hits, lookups };
  if (Object.keys(frame.rates).length) {
    point.shards = [];
    for (const shard of frame.serving) point.shards[shard.number] = rateOf(frame, shard, "commands");
  }
  if (holders.length) {
    point.counted = sum(holders, node => node.counted_bytes);
    point.backlog = sum(holders, node => node.uncounted_bytes);
    point.limit = holders.every(node => node.limit_bytes) ? sum(holders, node => node.limit_bytes) : 0;
  }
  return point;
}

function throughputPlot(title, unit, points) {
  const shards = points.reduce((most, point) => Math.max(most, point.shards?.length ?? 0), 0);
  return {
    title, points, format: count, stacked: true, least: 10,
    series: Array.from({ length: shards }, (_, i) => ({ name: shards > 1 && nameOf(i), tone: toneOf(i), value: point => point.shards && (point.shards[i] ?? 0) })),
    figure: point => [point.shards && count(sum(point.shards, rate => rate)), unit],
  };
}

const latencyPlot = (title, idle, points) => ({
  title, points, format: duration, least: 1e-6,
  series: [{ name: "median", tone: "tone6", value: point => point.median }, { name: "p99", tone: "tone3", value: point => point.tail }],
  figure: point => point.tail ? [duration(point.tail), `p99 · median ${duration(point.median)}`] : [undefined, idle],
});

const hitPlot = points => ({
  title: "Hit ratio", points, format: percent, top: 1,
  series: [{ tone: "good", value: point => point.lookups ? point.hits / point.lookups : undefined }],
  figure: point => point.lookups ? [percent(point.hits / point.lookups), `of ${count(point.lookups)} lookups/s`] : [undefined, "no lookups"],
});

const memoryPlot = points => ({
  title: "Memory", points, format: bytes, stacked: true, step: 1024, least: 1024,
  series: [{ name: "counted by maxmemory", tone: "tone6", value: point => point.counted }, { name: "backlog", tone: "quiet", value: point => point.backlog }],
  figure: point => point.counted === undefined ? [] : [bytes(point.counted), `${point.limit ? `of ${bytes(point.limit)} · ` : ""}plus ${bytes(point.backlog)} of backlog`],
});

function drawPlots(plots, span, events) {
  const marks = events.filter(event => event.kind === "failover").map(event => Date.parse(event.at));
  fill("plots", plots.map(one => plot(one, { ...span, marks })));
}

// drawTimeline dims the events after a time.
function drawTimeline(events, label, until = Infinity) {
  fill("timeline", el("h2", "Timeline"), events.length
    ? el("ol", events.map(({ at, kind, text }) => el(`li.${kind}.${Date.parse(at) > until ? "later" : ""}`, el("i.dot"), el("time", label(Date.parse(at))), text)))
    : el("p.dim", "Failovers, migrations and changes of the in-sync sets appear here."));
}

function drawVerdict(tone, text) {
  fill("verdict", el("span.pill." + tone, el("i.dot"), text));
  document.title = text + " · Shoal";
}

