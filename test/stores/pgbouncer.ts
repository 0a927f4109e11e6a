import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { chmodSync, existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import pg from 'pg'
import { expect, onTestFinished } from 'vitest'
import { freePort } from '../rig/index.js'
import { tempFolder } from '../support/cli.js'

const folders = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin']
const program = folders.map((folder) => join(folder, 'pgbouncer')).find(existsSync)

/** If PgBouncer is missing this says so loudly, and throws when CI is set. */
export function hasPgBouncer() {
  const problem = 'The tests that need PgBouncer cannot run: it is not installed.'
  if (!program && process.env.CI) throw new Error(problem)
  if (!program) process.stderr.write(`\n!!! SKIPPED. ${problem}\n\n`)
  return program !== undefined
}

/** A PgBouncer in transaction mode before one database, until the test ends. Gives its address. */
export async function startPgBouncer(url: string) {
  const target = new URL(url)
  const port = await freePort()
  const folder = tempFolder({
    'users.txt': `"${target.username}" "${target.password}"\n`,
    'pgbouncer.ini': `[databases]\n* = host=${target.hostname} port=${target.port}\n[pgbouncer]
listen_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =\nauth_type = trust\nauth_file = users.txt
pool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n`,
  })
  chmodSync(folder, 0o755)
  // It refuses to run as root.
  const user = process.getuid?.() === 0 ? ['-u', 'nobody'] : []
  const child = spawn(program, [...user, 'pgbouncer.ini'], { cwd: folder, stdio: 'ignore' })
  const exited = once(child, 'exit')
  onTestFinished(async () => {
    child.kill('SIGKILL')
    await exited
  })
  const address = Object.assign(new URL(url), { host: `127.0.0.1:${port}` }).href
  const answers = async () => {
    const client = new pg.Client(address)
    await client.connect()
    await client.end()
    return true
  }
  await expect.poll(answers).toBe(true)
  return address
}
