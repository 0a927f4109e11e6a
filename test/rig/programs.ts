import { execFile } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'

export const run = promisify(execFile)

const cache = fileURLToPath(new URL('../../.cache/', import.meta.url))

function find(program: string, folders: string[] = []) {
  const searched = [...(process.env.PATH ?? '').split(delimiter), ...folders]
  return searched.map((folder) => join(folder, program)).find(existsSync)
}

/** The path of a program that is installed, or else fetched from conda-forge into the cache. */
async function installedOrFetched(program: string, condaPackage: string, prefix: string, folders: string[] = []) {
  const installed = find(program, [...folders, join(prefix, 'bin')])
  if (installed) return installed
  if (!find('micromamba')) throw new Error(`${program} is not installed, and micromamba is not there to fetch it`)
  await run('micromamba', ['create', '--quiet', '--yes', '--prefix', prefix, '--channel', 'conda-forge', condaPackage])
  return join(prefix, 'bin', program)
}

function debianPostgresFolders() {
  const root = '/usr/lib/postgresql'
  const versions = existsSync(root) ? readdirSync(root) : []
  return versions.sort((a, b) => Number(b) - Number(a)).map((version) => join(root, version, 'bin'))
}

async function kafkaClassPath() {
  const jars = join(cache, 'kafka')
  if (!find('java')) throw new Error('Kafka needs Java 17 or later, which is not installed')
  if (!existsSync(jars)) {
    if (!find('mvn')) throw new Error('Maven is not there to fetch Kafka')
    mkdirSync(cache, { recursive: true })
    // Fetched aside and renamed, so that an interrupted download is never taken for a whole one.
    const partial = mkdtempSync(`${jars}-`)
    const pom = fileURLToPath(new URL('./kafka.pom.xml', import.meta.url))
    try {
      await run('mvn', ['-q', '-B', '-f', pom, 'dependency:copy-dependencies', `-DoutputDirectory=${partial}`])
      if (!existsSync(jars)) renameSync(partial, jars)
    } finally {
      rmSync(partial, { recursive: true, force: true })
    }
  }
  return join(jars, '*')
}

/** Finds or fetches what runs each server: a program's path, or Kafka's class path. Rejects with the reason if it cannot. */
export const programs = {
  postgres: () => installedOrFetched('initdb', 'postgresql', join(cache, 'postgres'), debianPostgresFolders()),
  redis: () => installedOrFetched('redis-server', 'redis-server', join(cache, 'redis')),
  mongodb: () => installedOrFetched('mongod', 'mongodb', join(cache, 'mongodb')),
  kafka: kafkaClassPath,
}

export type Kind = keyof typeof programs

export const kinds = Object.keys(programs) as Kind[]

export const variableOf = (kind: Kind) => `EVENTSEAL_TEST_${kind.toUpperCase()}`
