import { spawnSync } from 'node:child_process'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { generateFiles } from '../../src/codegen/module.js'
import { loadContracts } from '../../src/schema/load.js'
import type { LoadOptions } from '../../src/schema/model.js'
import { type Tree, tempFolder, writeTree } from '../support/cli.js'

export const ROOT = fileURLToPath(new URL('../../', import.meta.url))

export function codeFor(path: string, options?: LoadOptions) {
  return generateFiles(loadContracts(path, options).contracts).get('index.ts') as string
}

/** The code for a contract folder that holds `tree`. */
export function codeOf(tree: Tree, options?: LoadOptions) {
  return codeFor(tempFolder(tree), options)
}

export function importCode(code: string) {
  return import(join(tempFolder({ 'index.ts': code }), 'index.ts'))
}

export function tsc(folder: string, ...args: string[]) {
  const { stdout, stderr } = spawnSync(join(ROOT, 'node_modules/.bin/tsc'), ['--pretty', 'false', ...args], {
    cwd: folder,
    encoding: 'utf8',
    maxBuffer: 2 ** 28,
  })
  return (stdout + stderr).split('\n').filter((line) => /^\S/.test(line))
}

/** What strict TypeScript says about the files of `tree`, one line for each error in them. */
export function typeErrors(tree: Tree, compilerOptions = {}) {
  const folder = tempFolder(tree)
  writeTree(folder, {
    'package.json': { type: 'module' },
    'tsconfig.json': {
      extends: join(ROOT, 'tsconfig.json'),
      compilerOptions: { noEmit: true, typeRoots: [join(ROOT, 'node_modules/@types')], ...compilerOptions },
      include: ['**/*.ts'],
    },
  })
  return tsc(folder).filter((line) => !line.startsWith('..'))
}
