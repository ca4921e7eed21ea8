// The cluster at one moment: its slots, shards, migrations and findings.

const slotCount = 16384, tones = 8;
const toneOf = number => "tone" + number % tones;
const nameOf = number => "Shard " + (number + 1);

// Numbering keeps a shard's name and colour through failovers and migrations, by remembering its nodes.
class Numbering {
  #byNode = new Map();

  apply(frame) {
    const shards = frame.shards.filter(shard => shard.slots.length || !frame.clustered), taken = new Set();
    for (const shard of shards) {
      shard.number = shard.nodes.map(node => this.#byNode.get(node.id)).find(number => number !== undefined && !taken.has(number));
      taken.add(shard.number);
    }
    let free = 0;
    for (const shard of shards) {
      while (taken.has(free)) free++;
      taken.add(shard.number ??= free);
    }
    this.#byNode = new Map(shards.flatMap(shard => shard.nodes.map(node => [node.id, shard.number])));
    frame.serving = shards.sort((a, b) => a.number - b.number);
  }
}

const serves = ({ nodes: [primary] }) => primary.up && (primary.phase ?? "serving") === "serving";
const holderOf = shard => shard.nodes.find(node => node.keys !== undefined);
const rateOf = (frame, shard, name) => sum(shard.nodes, node => frame.rates[node.address]?.[name]);

function toneAt(frame, address) {
  const shard = frame.serving.find(shard => shard.nodes.some(node => node.address === address));
  return shard ? toneOf(shard.number) : "quiet";
}

function slotMap(frame) {
  const span = ([first, last], element, title) => Object.assign(
    styled(element, { left: 100 * first / slotCount + "%", width: 100 * (last - first + 1) / slotCount + "%" }), { title });
  const eachRange = draw => frame.serving.flatMap(shard => shard.slots.map(range => span(range, draw(shard), `${nameOf(shard.number)}: ${slotsText([range])}`)));
  const owned = eachRange(shard => el(`div.owned.${toneOf(shard.number)}.${serves(shard) ? "" : "unserved"}`));
  const labels = eachRange(shard => el("div.label", el("b", nameOf(shard.number)), el("span", serves(shard) ? shard.nodes[0].address : "not served")));
  const moving = frame.migrations.flatMap(move => move.slots.map(range => span(range, el("div.moving." + toneAt(frame, move.to)), "")));
  const served = sum(frame.serving.filter(serves).flatMap(shard => shard.slots), ([first, last]) => last - first + 1);
  return [
    el("div.row", el("h2", "Slots"), el("small", `${served.toLocaleString("en")} of 16,384 served`)),
    el("div.map", owned, moving, labels),
    el("div.row.axis", ["0", "4096", "8192", "12288", "16383"].map(slot => el("small", slot))),
  ];
}

function stateOf(node) {
  if (!node.up) return ["critical", "down"];
  if (node.failure) return ["warning", "no figures"];
  if (node.loading) return ["warning", "loading"];
  if (node.phase === "changing") return ["warning", node.role === "replica" ? "taking over" : "changing"];
  if (node.phase && !["serving", "following"].includes(node.phase)) return ["critical", node.phase];
  if (node.role === "replica") return node.in_sync ? ["good", "in sync"] : ["warning", "catching up"];
  return node.role === "spare" ? ["quiet", "idle"] : ["good", "serving"];
}

function nodeRow(node) {
  const [tone, state] = stateOf(node);
  const facts = [node.role, node.zone, node.raft_leader ? "Raft leader" : node.voter && "voter"].filter(Boolean).join(" · ");
  const detail = node.failure ?? (node.role === "replica" && node.up ? "lag " + bytes(node.lag_bytes) : node.clients !== undefined && plural(node.clients, "client"));
  return el(`li.node.${tone}.${node.up ? "" : "down"}`,
    el("div.row", el("b", node.address), el("span.state", el("i.dot"), state)),
    el("div.row", el("small", facts), el("small", detail)));
}

function shardCard(frame, shard) {
  const data = holderOf(shard);
  const memory = data && bytes(data.counted_bytes) + (data.limit_bytes ? " of " + bytes(data.limit_bytes) : "");
  return el(`div.panel.shard.${toneOf(shard.number)}.${serves(shard) ? "" : "unserved"}`,
    el("div.row", el("h3", el("i.dot"), frame.clustered ? nameOf(shard.number) : "Nodes"), el("small", slotsText(shard.slots))),
    el("ul", shard.nodes.map(nodeRow)),
    data && el("div.row", el("small", count(data.keys) + (data.keys === 1 ? " key" : " keys")), el("small", count(rateOf(frame, shard, "commands")) + " ops/s"), el("small", memory)),
    data?.limit_bytes && el("div.gauge", styled(el("div"), { width: percent(Math.min(1, data.counted_bytes / data.limit_bytes)) })));
}

function migrationRow(frame, move) {
  return el("li." + toneAt(frame, move.to),
    el("div.row", el("span", "Slots " + slotsText(move.slots)), el("small", move.key_by_key ? "key by key" : "streaming")),
    el("div.flow"),
    el("small", `${move.from} → ${move.to}`));
}

function drawCluster(frame) {
  const mostMoves = 6, moves = frame.migrations;
  const slotless = frame.shards.filter(shard => shard.number === undefined).flatMap(shard => shard.nodes);
  // A migration has a panel of its own.
  const findings = frame.findings.filter(finding => finding.code !== "migration");
  fill("slots", frame.clustered && slotMap(frame));
  fill("shards", frame.serving.map(shard => shardCard(frame, shard)),
    slotless.length && el("div.panel.shard.quiet", el("h3", el("i.dot"), "Without slots"), el("ul", slotless.map(nodeRow))));
  fill("findings", el("h2", frame.healthy ? "Notes" : "Needs attention"),
    findings.length ? el("ul", findings.map(finding => el("li." + finding.severity, finding.text))) : el("p.dim", "Nothing needs attention."));
  fill("migrations", moves.length && [el("h2", "Migrations"), el("ul", moves.slice(0, mostMoves).map(move => migrationRow(frame, move))),
    moves.length > mostMoves && el("p.dim", `and ${moves.length - mostMoves} more`)]);
}

