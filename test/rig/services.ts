// Starts every server that the tests use, or those named, and keeps them up until it is interrupted.
import { type Kind, kinds, variableOf } from './programs.js'
import { startServer } from './server.js'

const named = process.argv.slice(2) as Kind[]
const unknown = named.find((kind) => !kinds.includes(kind))
if (unknown) {
  console.error(`There is no server "${unknown}". Choose from: ${kinds.join(', ')}.`)
  process.exit(2)
}

await Promise.all(
  (named.length > 0 ? named : kinds).map(async (kind) => {
    try {
      console.log(`export ${variableOf(kind)}='${(await startServer(kind)).address}'`)
    } catch (error) {
      console.error(`# No ${kind}: ${(error as Error).message}`)
      process.exitCode = 1
    }
  }),
)
console.error('# Ready. Ctrl-C stops the servers and deletes their data.')
