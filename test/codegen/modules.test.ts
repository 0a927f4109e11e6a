import { execFileSync } from 'node:child_process'
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { buildSync } from 'esbuild'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { tempFolder, writeTree } from '../support/cli.js'
import { codeOf, ROOT, tsc } from './support.js'

const built = mkdtempSync(join(tmpdir(), 'eventseal-built-'))
afterAll(() => rmSync(built, { recursive: true }))
beforeAll(() => {
  copyFileSync(join(ROOT, 'package.json'), join(built, 'package.json'))
  symlinkSync(join(ROOT, 'node_modules'), join(built, 'node_modules'))
  writeTree(built, {
    'tsconfig.json': {
      extends: join(ROOT, 'tsconfig.build.json'),
      compilerOptions: { rootDir: ROOT, outDir: 'dist' },
      include: [join(ROOT, 'src/contract.ts')],
    },
  })
  tsc(built)
})

function project(type: string, compilerOptions: object) {
  const signedUp = { type: 'object', properties: { email: { type: 'string', format: 'email', minLength: 7 } } }
  const folder = tempFolder({
    'package.json': { type },
    'tsconfig.json': {
      compilerOptions: { strict: true, declaration: true, target: 'es2022', types: [], ...compilerOptions },
    },
    'generated/index.ts': codeOf({ 'signed-up.json': signedUp }),
    'main.ts': `import { SignedUp } from './generated/index.js'
      console.log(['ada@example.com', 'a@b.cd', 'not an address'].map((email) => SignedUp.is({ email })).join())`,
  })
  mkdirSync(join(folder, 'node_modules'))
  symlinkSync(built, join(folder, 'node_modules/eventseal'))
  return folder
}

const run = (file: string) => execFileSync(process.execPath, [file], { encoding: 'utf8' }).trim()

test.for(['module', 'commonjs'])('generated code compiles and runs in a package of type %s', (type) => {
  const folder = project(type, { module: 'nodenext' })
  expect(tsc(folder)).toEqual([])
  expect(run(join(folder, 'main.js'))).toBe('true,false,false')
})

test.for(['esm', 'cjs'] as const)('generated code runs in a %s bundle, which holds none of the tooling', (format) => {
  const folder = project('module', { module: 'preserve', moduleResolution: 'bundler', noEmit: true })
  expect(tsc(folder)).toEqual([])
  const outfile = join(tempFolder(), format === 'esm' ? 'main.mjs' : 'main.cjs')
  const { metafile } = buildSync({
    entryPoints: [join(folder, 'main.ts')],
    bundle: true,
    minify: true,
    platform: 'node',
    format,
    outfile,
    metafile: true,
  })
  expect(run(outfile)).toBe('true,false,false')
  expect(
    Object.keys(metafile.inputs).filter((path) => /js-yaml|jsonc|asyncapi|src\/(schema|codegen|compat)/.test(path)),
  ).toEqual([])
})
