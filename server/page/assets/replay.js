// Draws a drill at the moment that the slider, or the pointer on a plot, picks.

const recording = JSON.parse(byId("recording").textContent), slider = byId("time");
let run, playing;

const since = t => ((t - run.from) / 1000).toFixed(3) + " s";

function open(index) {
  run = recording.runs[index];
  const numbering = new Numbering();
  for (const frame of run.frames) numbering.apply(frame);
  const points = run.frames.map(pointOf);
  const traffic = run.traffic.map(({ at, writes, median, tail }) => ({ t: Date.parse(at), shards: writes, median, tail }));
  run.from = Date.parse(run.began);
  run.to = Math.max(run.from + 1, points.at(-1)?.t ?? 0, traffic.at(-1)?.t ?? 0);
  run.plots = [throughputPlot("Acknowledged writes", "a second", traffic), latencyPlot("Clients' write latency", "no writes", traffic), hitPlot(points), memoryPlot(points)];

  drawVerdict(...run.passed ? ["good", "Passed"] : ["critical", "Failed"]);
  fill("source", `${recording.title} · ${new Date(run.from).toLocaleString()}`);
  fill("checks", el("dl", run.verdicts.map(([label, text]) => el("div", el("dt.dim", label), el("dd", text)))));
  slider.max = run.to - run.from;
  // It opens on the first sign of trouble.
  const troubled = run.frames.find(frame => !frame.healthy);
  show(troubled ? Date.parse(troubled.at) - run.from : slider.max);
}

function show(offset) {
  slider.value = offset;
  const cursor = run.from + slider.valueAsNumber;
  const frame = run.frames.findLast(frame => Date.parse(frame.at) <= cursor) ?? run.frames[0];
  fill("clock", since(cursor));
  if (frame) drawCluster(frame);
  drawPlots(run.plots, { from: run.from, to: run.to, cursor, label: since }, run.events);
  drawTimeline(run.events, since, cursor);
}

function play(on) {
  const stepMillis = 40;
  clearInterval(playing);
  fill("play", on ? "Pause" : "Play");
  if (on && slider.value === slider.max) show(0);
  playing = on && setInterval(() => slider.value === slider.max ? play(false) : show(slider.valueAsNumber + stepMillis), stepMillis);
}

byId("drill").hidden = false;
fill("run", recording.runs.length > 1 && recording.runs.map((one, i) => el("option", `Run ${i + 1}${one.passed ? "" : " (failed)"}`)));
byId("run").addEventListener("change", event => open(event.target.selectedIndex));
byId("play").addEventListener("click", () => play(!playing));
slider.addEventListener("input", () => show(slider.value));
onPointing(share => share === undefined || playing || show(share * slider.max));
open(byId("run").selectedIndex = Math.max(0, recording.runs.findIndex(one => !one.passed)));
