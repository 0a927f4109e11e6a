import { randomBytes } from 'node:crypto'
import { type Kind, programs, variableOf } from './programs.js'

async function askRig(action: 'fetch' | 'start', kind: Kind) {
  const rig = process.env.EVENTSEAL_TEST_RIG
  if (!rig) throw new Error(`Outside vitest, set ${variableOf(kind)} (npm run services prints it) or use startServer.`)
  const response = await fetch(`${rig}/${action}/${kind}`)
  const text = await response.text()
  if (!response.ok) throw new Error(text)
  return text
}

/** The address of the server that the whole run shares: the one named in the environment, or else the rig's own. */
export async function sharedServer(kind: Kind) {
  return process.env[variableOf(kind)] || askRig('start', kind)
}

/** Whether `startServer` can start these. If not, it says so loudly, and throws when CI is set. */
export async function startable(...kinds: Kind[]) {
  for (const kind of kinds) {
    try {
      await (process.env.EVENTSEAL_TEST_RIG ? askRig('fetch', kind) : programs[kind]())
    } catch (cause) {
      const problem = `The tests that need ${kind} cannot run: ${(cause as Error).message}.`
      if (process.env.CI) throw new Error(problem, { cause })
      process.stderr.write(`\n!!! SKIPPED. ${problem} Install it, or see compose.yaml.\n\n`)
      return false
    }
  }
  return true
}

/** Whether `sharedServer` can give these. If not, it says so loudly, and throws when CI is set. */
export function available(...kinds: Kind[]) {
  return startable(...kinds.filter((kind) => !process.env[variableOf(kind)]))
}

/** A name that no other test has, fit for a database, schema, topic or group. */
export function freshName(prefix = 'test') {
  return `${prefix}_${randomBytes(6).toString('hex')}`
}

/** Creates an empty PostgreSQL database on the given server, or the shared one. */
export async function freshPostgres(server?: string) {
  const address = server ?? (await sharedServer('postgres'))
  const { default: pg } = await import('pg')
  async function administer(statement: string) {
    const client = new pg.Client(address)
    await client.connect()
    await client.query(statement).finally(() => client.end())
  }
  const name = freshName()
  await administer(`CREATE DATABASE ${name}`)
  const url = new URL(address)
  url.pathname = name
  return { name, url: url.href, drop: () => administer(`DROP DATABASE ${name} WITH (FORCE)`) }
}
