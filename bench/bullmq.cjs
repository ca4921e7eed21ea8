// Adds jobs and finishes them through BullMQ: node bullmq.cjs PORT JOBS
const { Queue, Worker } = require("bullmq");

const [port, jobs] = process.argv.slice(2).map(Number);
const options = { connection: { host: "127.0.0.1", port } };
const queue = new Queue("bench", options);
let added = 0;
let finished = 0;

const worker = new Worker("bench", async (job) => job.data.number, { ...options, concurrency: 64 });
worker.on("error", (error) => {
  throw error;
});
worker.on("completed", () => ++finished === jobs && process.exit());

for (let producers = 0; producers < 64; producers++) {
  (async () => {
    while (added < jobs) {
      await queue.add("job", { number: added++ }, { removeOnComplete: 1000 });
    }
  })();
}
