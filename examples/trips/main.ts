import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { discrepancies, openBooks, readBooks } from './books.js'
import { Cluster } from './cluster.js'
import { SERVICES, settingsFrom } from './settings.js'
import { type Stop, stockFor, takeTour } from './tour.js'

const { json, serve } = parseArgs({ options: { json: { type: 'boolean' }, serve: { type: 'boolean' } } }).values
const say = (line: string): void => void (json || console.log(line))

const folder = mkdtempSync(join(tmpdir(), 'trips-'))
const settings = settingsFrom(process.env, folder)
const isFresh = SERVICES.every((name) => settings.stores[name].startsWith(folder))
const run = isFresh || serve ? '' : `.${Date.now().toString(36)}`
const stock = stockFor(run)
const cluster = new Cluster(settings)

try {
  await openBooks(settings, stock)
  await cluster.start()
  say(`Trip, Flight and Payment are running as three processes. The API is at ${cluster.url}\n`)
  if (serve) {
    say(`Try: curl ${cluster.url}/trips -d '{"tripId":"t-1","userId":"ada","flightId":"AMS-LIS","seats":2}'`)
    if (isFresh) say(`And: npm run eventseal -- sagas list --state completed --store ${settings.stores.trips}`)
    if (json) console.log(JSON.stringify({ url: cluster.url }))
    await Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')])
  } else {
    const tour: Stop[] = []
    await takeTour(cluster, run, (stop) => {
      tour.push(stop)
      say(`${stop.what.padEnd(48)}${stop.status}  ${stop.result}`)
    })
    const found = discrepancies(stock, await readBooks(settings))
    say(`\n${found.join('\n') || 'Seats and money add up across the three databases.'}`)
    if (json) console.log(JSON.stringify({ tour, discrepancies: found }, null, 2))
    process.exitCode = found.length > 0 ? 1 : 0
  }
} finally {
  await cluster.stop()
  rmSync(folder, { recursive: true })
}
