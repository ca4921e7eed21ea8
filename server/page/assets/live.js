// Polls the node that served the page and, once that is silent, the others.

const patienceMillis = 1000, keptMillis = 5 * 60e3, leastSpanMillis = 20e3, gapMillis = 5e3;
const home = new URL("state", location.origin + location.pathname).href;
const numbering = new Numbering();
let latest, pointer, points = [], source = home;

async function ask(url) {
  const response = await fetch(url, { credentials: "include", signal: AbortSignal.timeout(latest ? patienceMillis : 5 * patienceMillis) });
  if (!response.ok) throw new Error(await response.text());
  const update = await response.json();
  if (latest?.clustered && !update.clustered) throw new Error("the node has restarted, and has yet to rejoin");
  return { url, update };
}

// poll stays with a node for as long as it answers. Each update brings fresh tickets.
async function poll() {
  const mirrors = latest?.mirrors ?? [];
  const current = source === home ? home : mirrors.find(url => new URL(url).origin === new URL(source).origin) ?? home;
  const answer = await ask(current).catch(() => Promise.any([home, ...mirrors].filter(url => url !== current || !mirrors.length).map(ask)));
  source = answer.url;
  return answer.update;
}

function take(update) {
  numbering.apply(update);
  const point = pointOf(update), last = points.at(-1);
  if (last && point.t - last.t > gapMillis) points.push({ t: last.t + 1 });
  points = [...points.filter(old => old.t < point.t && old.t > point.t - keptMillis), point];
  latest = update;
}

function clock(t, digits) {
  const date = new Date(t), day = date.toDateString() === new Date().toDateString() ? {} : { month: "short", day: "numeric" };
  return date.toLocaleString("en", { ...day, hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: digits, hourCycle: "h23" });
}

function drawLivePlots() {
  const to = points.at(-1).t, from = Math.min(points[0].t, to - leastSpanMillis);
  drawPlots([throughputPlot("Throughput", "ops/s", points), latencyPlot("Latency in the server", "no commands", points), hitPlot(points), memoryPlot(points)],
    { from, to, cursor: pointer === undefined ? undefined : from + pointer * (to - from), label: clock }, latest.events ?? []);
}

function draw() {
  const nodes = latest.shards.flatMap(shard => shard.nodes), worst = latest.findings[0]?.severity;
  drawVerdict(...latest.healthy ? ["good", "Healthy"] : [worst, worst === "critical" ? "Critical" : "Degraded"]);
  fill("source", [
    latest.clustered && plural(latest.serving.length, "shard"),
    `${nodes.filter(node => node.up).length} of ${plural(nodes.length, "node")} up`,
    latest.version && "version " + latest.version,
    `${source === home ? "through" : "now through"} ${latest.from}`,
  ].filter(Boolean).join(" · "));
  document.body.classList.toggle("alone", !latest.clustered);
  drawCluster(latest);
  drawLivePlots();
  if (latest.clustered) drawTimeline((latest.events ?? []).toReversed(), t => clock(t, 3));
}

async function refresh() {
  const update = await poll().catch(() => undefined);
  // Every node is asked for its view of every other, so a large cluster is polled less often.
  setTimeout(refresh, Math.max(400, 20 * sum(latest?.shards ?? [], shard => shard.nodes.length)));
  document.body.classList.toggle("lost", !update);
  if (update) {
    take(update);
    draw();
  } else {
    drawVerdict("critical", "No node answers");
    fill("source", latest ? `As of ${clock(Date.parse(latest.at))}. Still trying.` : "Still trying.");
  }
}

onPointing(share => {
  pointer = share;
  drawLivePlots();
});
refresh();
