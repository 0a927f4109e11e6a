import { existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { basename, dirname, join, relative } from 'node:path'
import { generateFiles } from '../codegen/module.js'
import { loadContracts } from '../schema/load.js'
import { Manifest } from './manifest.js'
import { packageRoot, packSelf, tarballName } from './own-package.js'

export interface Scaffolded {
  /** Paths within the project. */
  readonly written: readonly string[]
  readonly kept: readonly string[]
  /** The script that runs the sample. */
  readonly script: string
}

const TEMPLATE = join(packageRoot, 'templates', 'init')

function sampleFiles(): Map<string, string | Buffer> {
  const files = new Map<string, string | Buffer>()
  for (const path of readdirSync(TEMPLATE, { recursive: true, encoding: 'utf8' }).sort()) {
    // npm leaves some dot-files out of a package, so the template spells them with an underscore.
    if (lstatSync(join(TEMPLATE, path)).isFile()) files.set(path.replace(/^_/, '.'), readFileSync(join(TEMPLATE, path)))
  }
  const { contracts } = loadContracts(join(TEMPLATE, 'schemas'), {})
  for (const [name, text] of generateFiles(contracts)) files.set(join('generated', name), text)
  return files
}

/** Writes the sample project into `folder`. It adds to an existing package.json, and overwrites no other file. */
export function scaffold(folder: string): Scaffolded {
  const manifestFile = join(folder, 'package.json')
  const original = existsSync(manifestFile) ? new TextDecoder().decode(readFileSync(manifestFile)) : undefined
  const name = basename(folder)
    .toLowerCase()
    .replace(/[^a-z\d]+/g, '-')
    .replace(/^-|-$/g, '')
  const manifest = new Manifest(manifestFile, original, /^(eventseal)?$/.test(name) ? 'events' : name)
  const files = sampleFiles()
  if (!manifest.has('eventseal')) files.set(join('vendor', tarballName), packSelf())
  const script = manifest.addProject(`file:vendor/${tarballName}`)

  const written: string[] = []
  const kept: string[] = []
  for (const [path, content] of files) {
    const file = join(folder, path)
    const exists = lstatSync(file, { throwIfNoEntry: false }) !== undefined
    ;(exists ? kept : written).push(relative(folder, file))
    if (exists) continue
    mkdirSync(dirname(file), { recursive: true })
    writeFileSync(file, content, { flag: 'wx' })
  }
  if (String(manifest) !== original) {
    writeFileSync(manifestFile, String(manifest))
    written.push('package.json')
  }
  return { written, kept, script }
}
