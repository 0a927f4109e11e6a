import { readdirSync, readFileSync } from 'node:fs'
import { dirname, join, relative } from 'node:path'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'
import { expect, test } from 'vitest'

const root = fileURLToPath(new URL('../..', import.meta.url))

/** Each folder of src, and those that it may import from. The list has no cycle. */
const MAY_IMPORT = {
  contract: [],
  schema: ['contract'],
  codegen: ['contract', 'schema'],
  compat: ['contract', 'schema'],
  catalog: ['contract', 'schema', 'codegen', 'compat'],
  init: ['contract', 'schema', 'codegen'],
  support: ['contract'],
  stores: ['contract', 'support'],
  brokers: ['contract', 'support', 'stores'],
  runtime: ['contract', 'support', 'stores', 'brokers'],
  outbox: ['contract', 'support', 'stores', 'brokers', 'runtime'],
  inbox: ['contract', 'support', 'stores', 'brokers', 'runtime'],
  saga: ['contract', 'support', 'stores', 'brokers', 'runtime', 'outbox', 'inbox'],
  operations: ['contract', 'support', 'stores', 'brokers', 'runtime', 'inbox', 'saga'],
  service: ['contract', 'support', 'stores', 'brokers', 'runtime', 'outbox', 'inbox', 'saga', 'operations'],
}

test('imports run one way', () => {
  const files = readdirSync(join(root, 'src'), { recursive: true }).filter((file) => /\/.*\.ts$/.test(file))
  const folderOf = (file) => file.split('/')[0]
  const wrong = files
    .filter((file) => folderOf(file) !== 'testing')
    .flatMap((file) =>
      [...readFileSync(join(root, 'src', file), 'utf8').matchAll(/(?:from |import\()'(\.[^']+)'/g)]
        .map(([, path]) => folderOf(join(dirname(file), path)))
        .filter((folder) => folder !== folderOf(file) && !MAY_IMPORT[folderOf(file)].includes(folder))
        .map((folder) => `${file} imports from ${folder}`),
    )
  expect(files.length).toBeGreaterThan(100)
  expect(wrong).toEqual([])
})

async function loadedBy(entry) {
  const options = { bundle: true, write: false, metafile: true, packages: 'external', platform: 'node', format: 'esm' }
  const { metafile } = await build({ ...options, entryPoints: [join(root, entry)], logLevel: 'silent' })
  const imports = Object.values(metafile.inputs).flatMap((input) => input.imports)
  const external = imports.filter(({ external, path }) => external && !/^(node:|\.)/.test(path))
  return {
    files: Object.keys(metafile.inputs).map((file) => relative(root, file)),
    packages: [...new Set(external.map(({ path }) => /^(@[^/]+\/)?[^/]+/.exec(path)[0]))].sort(),
  }
}

test.each([
  ['generated/index.ts', ['ajv', 'ajv-formats']],
  ['src/index.ts', ['@opentelemetry/api', 'ajv', 'ajv-formats']],
  ['src/sqlite.ts', ['better-sqlite3']],
  ['src/postgres.ts', []],
  ['src/mongodb.ts', []],
  ['src/redis.ts', []],
])('%s loads no parser, generator or other driver', async (entry, allowed) => {
  const { files, packages } = await loadedBy(entry)
  expect(packages.filter((name) => !allowed.includes(name))).toEqual([])
  expect(files.filter((file) => /^src\/(schema|codegen|compat|catalog|testing)\//.test(file))).toEqual([])
})
