import { type ChildProcess, execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { freePort } from '../../../test/rig/index.js'
import { root } from '../../harness.js'

export type Goal = 'throughput' | 'latency'

export const HEAP_MB = 256

/** Large batches and queues for a backlog, and no waiting for latency. */
const TUNING: Record<Goal, Record<string, number>> = {
  throughput: {
    'max.batch.size': 4096,
    'max.queue.size': 16_384,
    'max.queue.size.in.bytes': 32 << 20,
    'poll.interval.ms': 10,
    'producer.override.batch.size': 1 << 19,
    'producer.override.linger.ms': 10,
  },
  latency: { 'poll.interval.ms': 1, 'producer.override.linger.ms': 0 },
}

/** With the router's own `id`, these are as many headers as eventseal sends. */
const HEADERS = [
  'contenttype:header:content-type',
  'specversion:header:ce_specversion',
  'source:header:ce_source',
  'type:header:ce_type',
  'time:header:ce_time',
  'sequence:header:ce_keysequence',
]

function classPath(): string {
  const jars = `${root}.cache/debezium`
  if (!existsSync(jars)) {
    const pom = `${root}bench/peers/debezium/pom.xml`
    execFileSync('mvn', ['-q', '-B', '-f', pom, 'dependency:copy-dependencies', `-DoutputDirectory=${jars}-partial`])
    renameSync(`${jars}-partial`, jars)
  }
  return `${jars}/*`
}

/** A standalone Kafka Connect worker. It outlives its connectors, so that its JVM stays warm from run to run. */
export class Connect {
  readonly #process: ChildProcess
  readonly #url: string
  readonly #folder: string

  static async start(kafka: string): Promise<Connect> {
    const connect = new Connect(kafka, `http://127.0.0.1:${await freePort()}`)
    while (!(await fetch(`${connect.#url}/health`).catch(() => undefined))?.ok) {
      if (connect.#process.exitCode !== null) throw new Error('Kafka Connect did not start')
      await sleep(200)
    }
    return connect
  }

  private constructor(kafka: string, url: string) {
    this.#url = url
    this.#folder = mkdtempSync(join(tmpdir(), 'eventseal-connect-'))
    const text = 'org.apache.kafka.connect.storage.StringConverter'
    const settings = join(this.#folder, 'worker.properties')
    const lines = [
      `bootstrap.servers=${kafka}`,
      `listeners=${url}`,
      `offset.storage.file.filename=${join(this.#folder, 'offsets')}`,
      'plugin.discovery=service_load',
      ...['key', 'value', 'header'].map((part) => `${part}.converter=${text}`),
    ]
    writeFileSync(settings, lines.join('\n'))
    const jvm = [`-Xmx${HEAP_MB}m`, '-XX:+UseParallelGC', '-Dorg.slf4j.simpleLogger.defaultLogLevel=error']
    const main = 'org.apache.kafka.connect.cli.ConnectStandalone'
    this.#process = spawn('java', [...jvm, '-cp', classPath(), main, settings], { stdio: ['ignore', 2, 2] })
    process.once('exit', () => this.#process.kill('SIGKILL'))
  }

  get pid(): number | undefined {
    return this.#process.pid
  }

  /** Relays a database's outbox through the slot and publication called `name`, until the result is called. */
  async relay(database: string, name: string, goal: Goal): Promise<() => Promise<void>> {
    const { hostname, port, username, password, pathname } = new URL(database)
    await this.#request('PUT', `${name}/config`, {
      'connector.class': 'io.debezium.connector.postgresql.PostgresConnector',
      'database.hostname': hostname,
      'database.port': port,
      'database.user': username,
      'database.password': password,
      'database.dbname': pathname.slice(1),
      'database.sslmode': 'disable',
      'topic.prefix': name,
      'plugin.name': 'pgoutput',
      'slot.name': name,
      'publication.name': name,
      'publication.autocreate.mode': 'disabled',
      'snapshot.mode': 'no_data',
      'table.include.list': 'public.outbox',
      'extended.headers.enabled': false,
      'producer.override.acks': 'all',
      transforms: 'outbox',
      'transforms.outbox.type': 'io.debezium.transforms.outbox.EventRouter',
      // biome-ignore lint/suspicious/noTemplateCurlyInString: the router fills it in
      'transforms.outbox.route.topic.replacement': '${routedByValue}',
      'transforms.outbox.table.fields.additional.placement': HEADERS.join(),
      ...TUNING[goal],
    })
    return () => this.#request('DELETE', name)
  }

  async stop(): Promise<void> {
    if (this.#process.kill('SIGKILL')) await once(this.#process, 'exit')
    rmSync(this.#folder, { recursive: true, force: true })
  }

  async #request(method: string, path: string, body?: object): Promise<void> {
    const headers = { 'content-type': 'application/json' }
    const response = await fetch(`${this.#url}/connectors/${path}`, { method, headers, body: JSON.stringify(body) })
    if (!response.ok) throw new Error(`Kafka Connect refused ${method} ${path}: ${await response.text()}`)
  }
}
