import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { basename, join } from 'node:path'
import { parseArgs } from 'node:util'
import { cancelOverwritesCreate, dirtyRead, lostUpdate, staleOverwrite } from './isolation.js'
import { dualWrite, duplicateDelivery } from './messaging.js'
import { type Anomaly, Stage } from './stage.js'

const { json, redis } = parseArgs({ options: { json: { type: 'boolean' }, redis: { type: 'string' } } }).values

async function measure(anomaly: Anomaly, isCured: boolean): Promise<number> {
  const folder = mkdtempSync(join(tmpdir(), 'eventseal-anomaly-'))
  const onRedis = redis && anomaly.usesRedis ? { url: redis, prefix: `${basename(folder)}:` } : undefined
  const stage = new Stage({ folder, redis: onRedis })
  try {
    return await anomaly.run(stage, isCured)
  } finally {
    await stage.close()
    rmSync(folder, { recursive: true })
  }
}

function printRow(anomaly: string, without: unknown, cured: unknown, cure: string, damage: string): void {
  if (json) return
  console.log(
    `${anomaly.padEnd(26)}${String(without).padStart(7)}${String(cured).padStart(6)}  ${cure.padEnd(21)}${damage}`,
  )
}

const results = []
printRow('anomaly', 'without', 'with', 'cure', 'damage, as a count of')
for (const anomaly of [dualWrite, duplicateDelivery, cancelOverwritesCreate, dirtyRead, lostUpdate, staleOverwrite]) {
  const result = { anomaly: anomaly.name, without: await measure(anomaly, false), with: await measure(anomaly, true) }
  printRow(anomaly.name, result.without, result.with, anomaly.cure, anomaly.damage)
  results.push(result)
}
if (json) console.log(JSON.stringify(results, null, 2))
process.exitCode = results.every((result) => result.without > 0 && result.with === 0) ? 0 : 1
