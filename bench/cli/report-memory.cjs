// Loaded into each measured process. Descriptor 3 is a pipe to the benchmark.
const { peakKilobytes } = require('../peak-memory.cjs')

process.on('exit', () => require('node:fs').writeSync(3, String(peakKilobytes())))
