const fs = require('node:fs')

/** This process's peak memory in kB. On Linux, maxRSS starts from the parent's, which would hide a small process's. */
function peakKilobytes() {
  if (process.platform !== 'linux') return process.resourceUsage().maxRSS
  return Number(/VmHWM:\s+(\d+)/.exec(fs.readFileSync('/proc/self/status', 'utf8'))[1])
}

module.exports = { peakKilobytes }
