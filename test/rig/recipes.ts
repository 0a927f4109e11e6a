import { chownSync, realpathSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { kafkaTool } from './java.js'
import { freePort } from './ports.js'
import { type Kind, programs, run } from './programs.js'

/** A server's own settings, by the names in its manual. */
export type Settings = Record<string, string | number>

/** How to run one kind of server on data that has been set up. */
export interface Recipe {
  address: string
  command(settings: Settings): string[]
  /** Rejects until the server takes work. */
  probe(): Promise<unknown>
  crashSignal: NodeJS.Signals
  stopSignal: NodeJS.Signals
  user?: { uid: number; gid: number }
}

async function nobody() {
  const id = async (flag: string) => Number((await run('id', [flag, 'nobody'])).stdout)
  return { uid: await id('-u'), gid: await id('-g') }
}

async function postgres(dir: string, port: number): Promise<Recipe> {
  const initdb = realpathSync(await programs.postgres())
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? await nobody() : undefined
  if (user) chownSync(dir, user.uid, user.gid)
  const data = join(dir, 'data')
  await run(initdb, ['-D', data, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync'], {
    ...user,
    cwd: dir,
  })
  const address = `postgres://postgres@127.0.0.1:${port}/postgres`
  const defaults = {
    port,
    listen_addresses: '127.0.0.1',
    unix_socket_directories: '',
    wal_level: 'logical',
    max_connections: 400,
    max_replication_slots: 64,
    max_wal_senders: 64,
  }
  return {
    address,
    user,
    command: (settings) => [
      join(dirname(initdb), 'postgres'),
      ...['-D', data],
      ...Object.entries({ ...defaults, ...settings }).flatMap(([name, value]) => ['-c', `${name}=${value}`]),
    ],
    probe: () => run(join(dirname(initdb), 'pg_isready'), ['-d', address]),
    // Kills every backend with no checkpoint. SIGKILL would reach the postmaster alone.
    crashSignal: 'SIGQUIT',
    stopSignal: 'SIGINT',
  }
}

const asFlags = (settings: Settings) =>
  Object.entries(settings).flatMap(([name, value]) => [`--${name}`, String(value)])

async function redis(dir: string, port: number): Promise<Recipe> {
  const program = await programs.redis()
  const address = `redis://127.0.0.1:${port}`
  const defaults = { port, bind: '127.0.0.1', dir, save: '', appendonly: 'yes', appendfsync: 'always' }
  return {
    address,
    command: (settings) => [program, ...asFlags({ ...defaults, ...settings })],
    async probe() {
      const { stdout } = await run(join(dirname(program), 'redis-cli'), ['-p', String(port), 'ping'])
      if (!/PONG|NOAUTH/.test(stdout)) throw new Error(stdout)
    },
    crashSignal: 'SIGKILL',
    stopSignal: 'SIGTERM',
  }
}

async function mongodb(dir: string, port: number): Promise<Recipe> {
  const program = await programs.mongodb()
  const { MongoClient } = await import('mongodb')
  const address = `mongodb://127.0.0.1:${port}/?directConnection=true`
  const defaults = {
    port,
    bind_ip: '127.0.0.1',
    dbpath: dir,
    replSet: 'rig',
    wiredTigerCacheSizeGB: 1,
    setParameter: 'enableTestCommands=1',
  }
  return {
    address,
    command: (settings) => [program, '--nounixsocket', '--quiet', ...asFlags({ ...defaults, ...settings })],
    async probe() {
      const client = new MongoClient(address, { serverSelectionTimeoutMS: 500 })
      try {
        const admin = client.db('admin')
        const hello = await admin.command({ hello: 1 })
        if (hello.isWritablePrimary) return
        const members = [{ _id: 0, host: `127.0.0.1:${port}` }]
        if (!hello.setName) await admin.command({ replSetInitiate: { _id: 'rig', members } })
        throw new Error('no primary yet')
      } finally {
        await client.close()
      }
    },
    crashSignal: 'SIGKILL',
    stopSignal: 'SIGTERM',
  }
}

async function kafka(dir: string, port: number, initial: Settings): Promise<Recipe> {
  const classPath = await programs.kafka()
  const { Kafka, logLevel } = await import('kafkajs')
  const address = `127.0.0.1:${port}`
  // Nodes that are given the same voter form one cluster, in which node 1 is the controller.
  const voter = String(initial['controller.quorum.voters'] ?? `1@127.0.0.1:${await freePort()}`)
  const isController = (initial['node.id'] ?? 1) === 1
  const file = join(dir, 'server.properties')
  function configure({ listeners, ...settings }: Settings) {
    const served = [`PLAINTEXT://${address}`, ...(listeners ? [listeners] : [])].join(',')
    const properties = {
      'process.roles': isController ? 'broker,controller' : 'broker',
      'node.id': 1,
      'controller.quorum.voters': voter,
      'controller.listener.names': 'CONTROLLER',
      listeners: isController ? `${served},${voter.replace('1@', 'CONTROLLER://')}` : served,
      'advertised.listeners': served,
      'listener.security.protocol.map': 'CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL',
      'log.dirs': join(dir, 'data'),
      'num.partitions': 3,
      'group.initial.rebalance.delay.ms': 0,
      'offsets.topic.num.partitions': 1,
      'offsets.topic.replication.factor': 1,
      'transaction.state.log.num.partitions': 1,
      'transaction.state.log.replication.factor': 1,
      'transaction.state.log.min.isr': 1,
      'log.cleaner.dedupe.buffer.size': 1 << 22,
      ...settings,
    }
    const lines = Object.entries(properties).map(([name, value]) => `${name}=${value}\n`)
    writeFileSync(file, lines.join(''))
  }
  configure(initial)
  await kafkaTool('kafka.tools.StorageTool', ['format', '-t', 'eventsealTestCluster0A', '-c', file])
  return {
    address,
    command(settings) {
      configure(settings)
      return [
        'java',
        '-Xmx768m',
        '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn',
        '-cp',
        classPath,
        'kafka.Kafka',
        file,
      ]
    },
    async probe() {
      const admin = new Kafka({ brokers: [address], logLevel: logLevel.NOTHING, retry: { retries: 0 } }).admin()
      try {
        await admin.connect()
        if ((await admin.describeCluster()).brokers.length === 0) throw new Error('no broker yet')
      } finally {
        await admin.disconnect()
      }
    },
    crashSignal: 'SIGKILL',
    stopSignal: 'SIGTERM',
  }
}

export const recipes: Record<Kind, (dir: string, port: number, settings: Settings) => Promise<Recipe>> = {
  postgres,
  redis,
  mongodb,
  kafka,
}
