// Loaded into each measured process. Descriptor 3 is a pipe to the benchmark.
process.on('exit', () => require('node:fs').writeSync(3, String(process.resourceUsage().maxRSS)))
